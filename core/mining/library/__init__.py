"""Duplicates and contradictions among experiences, and the queue's order. Start at `pairs`."""
