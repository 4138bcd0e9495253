"""A report's figures in words, for a reader who is no statistician. Start at `whole`."""
