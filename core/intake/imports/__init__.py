"""Importing a file: a job with a report and a way back. Start at `job`; `records` has an import's states."""
