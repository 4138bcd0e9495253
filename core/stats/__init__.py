"""Statistics as pure functions, one method to a file. Start at `intervals`."""
