"""A model reads each failure whole, once. Start at `reading`."""
