"""The Versions page: the draft, releases, comparisons and rollouts. Start at `page`."""
