"""Intervals that hold at every interim analysis at once, so a verdict may be taken whenever it appears.

The normal mixture of Robbins (1970) with an estimated variance: an asymptotic confidence sequence in the
sense of Waudby-Smith and others (2024).
"""

import math
from typing import NamedTuple

from core.stats.comparison import Direction
from core.stats.contrast import Contrast
from core.stats.intervals import ALPHA

LEAST_UNITS = 10
# The interval is at its best for differences of about this share of the scale.
TUNING = 0.1
_MOST_GROWTH = 1000
_GROWTH_STEP = 1.05


class Gap(NamedTuple):
    """The difference B minus A, with its interval. There is no interval until each side has `LEAST_UNITS`."""

    difference: float | None = None
    low: float | None = None
    high: float | None = None
    sign: int = 1  # -1 where lower is better.

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    @property
    def margin(self) -> float | None:
        return None if self.low is None or self.high is None else (self.high - self.low) / 2

    @property
    def gains(self) -> tuple[float, float] | None:
        """The least and the most that B gains."""
        if self.low is None or self.high is None:
            return None
        return (self.low, self.high) if self.sign > 0 else (-self.high, -self.low)

    @property
    def verdict(self) -> Direction:
        least, most = self.gains or (0, 0)
        return "better" if least > 0 else "worse" if most < 0 else "unclear"


def gap(found: Contrast, *, alpha: float = ALPHA, tuning: float = TUNING) -> Gap:
    """The contrast's difference, with its confidence sequence.

    The chance that the truth ever leaves the interval is `alpha`, half of it on each side.
    """
    if not (found.units_a and found.units_b):
        return Gap()
    difference = found.b - found.a
    if min(found.units_a, found.units_b) < LEAST_UNITS or found.variance <= 0:
        return Gap(difference)
    margin = _margin(found.variance, tuning * found.reach, alpha)
    return Gap(difference, difference - margin, difference + margin, found.sign)


def more_runs(found: Contrast, *, tolerance: float = 0) -> int | None:
    """About how many more runs, on both sides together, until a verdict, if the difference stays as it is.

    Ruling out a loss of `tolerance` is a verdict too. None if it is too early or too far off to say.
    """
    if gap(found).interval is None:
        return None
    growth, room = 1.0, max(abs(found.gain), found.gain + tolerance)
    while _margin(found.variance / growth, TUNING * found.reach, ALPHA) >= room:
        growth *= _GROWTH_STEP
        if growth > _MOST_GROWTH:
            return None
    return math.ceil((growth - 1) * (found.runs_a + found.runs_b))


def off_plan(in_a: int, in_b: int, share: float, *, alpha: float) -> bool:
    """Whether B's share is not the planned one.

    The test is a beta-binomial mixture, exact at any number of interim analyses.
    """
    any_share = math.lgamma(in_a + 1) + math.lgamma(in_b + 1) - math.lgamma(in_a + in_b + 2)
    return any_share - in_b * math.log(share) - in_a * math.log1p(-share) > -math.log(alpha)


def _margin(variance: float, expected: float, alpha: float) -> float:
    information = expected**2 / variance
    return math.sqrt(variance * (1 + 1 / information) * math.log((1 + information) / alpha**2))
