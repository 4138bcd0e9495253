"""A run as a transcript, for Trajectories and for audits. Start at `transcript`."""
