"""A shop's support agent, and what a large model made of its failures. Start at `story`."""
