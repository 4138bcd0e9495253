"""Experiences, skills and patches, with their revisions and evidence. Start at `lifecycle`."""
