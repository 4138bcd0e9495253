"""Code changes that a model proposes and a sandbox tests. Start at `proposing`, then `landing`."""
