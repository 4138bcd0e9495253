"""Simulated situations with a known truth, put to the code that decides."""

from typing import NamedTuple


class Verdicts(NamedTuple):
    """Whether Vetloop's rule gave the verdict in one simulation, and whether the simplest rival's did."""

    ours: bool
    rival: bool
