"""Unstable scores: one version's pass rate swings up and down. A step or one bad day is no swing."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from core.monitoring.diagnosis.differences import FEWEST_RUNS, PASSING
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.monitoring.diagnosis.window import Seen, Window, grouped
from db.bulk import chunks

_PERIODS, _FEWEST_DAYS, _SMALLEST_BLOCK = 14, 5, 50
_LEAST_MOVE, _FEWEST_SWINGS = 0.1, 3
# Three chance moves in turn are so much rarer than one that each may be this many times likelier.
_LENIENCE = 5


def unstable_scores(window: Window) -> Iterator[Finding]:
    periods, daily = _periods(window.scored)
    moves = [(a, b) for a, b in pairwise(periods) if a[0].version == b[0].version and _moved(a, b)]
    swings = len([*groupby(PASSING.mean(b) > PASSING.mean(a) for a, b in moves)])
    if swings < _FEWEST_SWINGS:
        return
    involved = sorted((period for move in moves for period in move), key=PASSING.mean)
    span, unit = "day" if daily else "period", window.unit
    yield Finding(
        kind="unstable",
        headline="Scores swing more than chance explains",
        detail=f"With no change of version, the pass rate jumped up and down from one {span} to the next.",
        figures=[
            Figure.of(f"Best {span}, {involved[-1][0].at:%b %d}", PASSING.estimate(involved[-1]), of=unit),
            Figure.of(f"Worst {span}, {involved[0][0].at:%b %d}", PASSING.estimate(involved[0]), of=unit),
            Figure.count("Swings", swings, f"in the latest {len(periods)} {span}s"),
        ],
        next_step="Look for what differs when the rate is low: a tool, the model, the mix of tasks or the "
        "scorer. Mark outages as incidents, and trust only comparisons that ran side by side.",
        link=Link(label=f"Read the {unit}s", page="trajectories"),
    )


def _periods(runs: list[Seen]) -> tuple[list[list[Seen]], bool]:
    """Each version's days, or blocks of its runs where there are few full days. And which of the two."""
    days = [
        day
        for day in grouped(runs, lambda run: (run.version, run.at.date())).values()
        if len(day) >= FEWEST_RUNS
    ]
    daily, size = (
        len({day[0].at.date() for day in days}) >= _FEWEST_DAYS,
        max(_SMALLEST_BLOCK, len(runs) // _PERIODS),
    )
    of_versions = grouped(runs, lambda run: run.version).values()
    periods = days if daily else [block for own in of_versions for block in chunks(own, size)]
    latest = sorted(periods, key=lambda period: period[0].at)[-_PERIODS:]
    return sorted(latest, key=lambda period: period[0].version or ""), daily


def _moved(a: list[Seen], b: list[Seen]) -> bool:
    return any(PASSING.rose(*pair, least=_LEAST_MOVE, comparisons=1 / _LENIENCE) for pair in ((a, b), (b, a)))
