"""A trial as cards and the draft show it. Start at `card`."""
