"""Releasing a version to a share of the traffic. Start at `steering`; `decision` has the rules."""
