"""Baseline against candidate on the same cases. Start at `opening`, then `running` and `verdicts`."""
