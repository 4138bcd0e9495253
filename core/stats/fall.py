"""Have scores stayed below their earlier level for days? One bad day, however bad, is not a fall."""

from collections.abc import Hashable, Sequence
from itertools import groupby, pairwise
from statistics import fmean, median
from typing import NamedTuple

from core.stats.arrays import Bounds
from core.stats.contrast import Contrast, contrast
from core.stats.sequence import Gap, gap

# A steep fall shows in few days, and a slight one in many.
SPANS = (3, 7, 14)
LEAST_FALL = 0.05  # As a share of the scale.
_LOW_DAYS = 0.75
# The earlier level is that of these days, so that a return to a long-past low is still a fall.
EARLIER_DAYS = 14
_LEAST_COMPARED = 50
# The median step between two normal values is this many standard deviations.
_MEDIAN_STEP = 0.954


class Scored(NamedTuple):
    day: int
    value: float
    unit: Hashable
    current: bool  # Whether it is of the version that is being watched.


class Fall(NamedTuple):
    """A sustained fall in scores.

    `found` sets the earlier runs (A) against the recent ones (B), without the worst recent day.
    """

    first_day: int
    days: int
    found: Contrast
    gap: Gap


def sustained_fall(runs: Sequence[Scored], bounds: Bounds, least_runs: int) -> Fall | None:
    """The fall over the longest span that fell, if any did.

    `runs` are in order of time, and `least_runs` must be current.
    """
    if sum(run.current for run in runs) < least_runs:
        return None
    days = sorted({run.day for run in runs if run.current})
    firsts = sorted({days[-span:][0] for span in SPANS}) if len(days) >= SPANS[0] else []
    falls = (_fall_since(first, runs, bounds) for first in firsts)
    return next(filter(None, falls), None)


def _fall_since(first: int, runs: Sequence[Scored], bounds: Bounds) -> Fall | None:
    start = next(place for place, run in enumerate(runs) if run.current and run.day >= first)
    days_before = sorted({run.day for run in runs[:start]})[-EARLIER_DAYS:]
    earlier = [run for run in runs[:start] if run.day >= days_before[0]]
    recent = [run for run in runs[start:] if run.current]
    if min(len(earlier), len(recent)) < _LEAST_COMPARED:
        return None
    least, level, daily = LEAST_FALL * (bounds[1] - bounds[0]), _mean(earlier), _daily(recent)
    low = sum(mean < level - least / 2 for mean in daily.values())
    lately = _mean([run for run in recent if run.day >= [*daily][-2]])
    if low < max(SPANS[0], _LOW_DAYS * len(daily)) or lately >= level - least / 2:
        return None
    worst = min(daily, key=daily.__getitem__)
    rest = [run for run in recent if run.day != worst]
    a, b = ([run.value for run in side] for side in (earlier, rest))
    units_a, units_b = ([run.unit for run in side] for side in (earlier, rest))
    found = contrast(a, b, bounds=bounds, units_a=units_a, units_b=units_b)
    found = found._replace(variance=max(found.variance, _variance_of_days(earlier, len(daily) - 1)))
    sure = gap(found)
    return (
        Fall(first, len(daily), found, sure)
        if sure.verdict == "worse" and found.a - found.b >= least
        else None
    )


def _variance_of_days(earlier: Sequence[Scored], recent_days: int) -> float:
    """The variance of the difference in means that comes from variation between days.

    Days differ by more than their runs' chance. Steps between them show how much, whatever the trend.
    """
    steps = [abs(after - before) for before, after in pairwise(_daily(earlier).values())]
    if len(steps) < SPANS[0]:
        return 0
    return (median(steps) / _MEDIAN_STEP) ** 2 * (1 / recent_days + 1 / len(steps))


def _daily(runs: Sequence[Scored]) -> dict[int, float]:
    return {day: _mean([*its]) for day, its in groupby(runs, lambda run: run.day)}


def _mean(runs: Sequence[Scored]) -> float:
    return fmean(run.value for run in runs)
