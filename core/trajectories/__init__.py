"""Runs as one reviewer may see them. Start at `run_list` for many, and `run_review` for one."""
