"""From causes to a proven set of remedies: try, revise, prune and confirm. Start at `stages`."""
