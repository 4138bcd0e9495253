"""Simulated situations with a known truth, put to the code that decides."""
