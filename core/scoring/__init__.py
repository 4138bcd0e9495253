"""Rubrics, scales and scores, and which score counts. Start at `scores`, then `series`."""
