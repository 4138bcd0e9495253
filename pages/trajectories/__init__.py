"""The Trajectories page: find runs and read them. Start at `page`."""
