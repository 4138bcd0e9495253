"""Policy versions: the draft, releases, comparisons and rollouts. Start at `draft`, then `versions`."""
