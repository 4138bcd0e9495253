"""Findings about a project's recent runs, one kind to a file. Start at `examination`."""
