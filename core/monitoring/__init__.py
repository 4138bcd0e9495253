"""What needs a person, and why: trends, live effects and diagnosis. Start at `agenda`."""
