"""Blind audits, and what they say of the judge and the true rate. Start at `drawing`, then `trust`."""
