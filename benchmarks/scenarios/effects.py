"""An experience's live effect, measured again and again up to a million runs."""

import numpy as np
from numpy.random import Generator

from benchmarks.scenarios import Verdicts
from core.monitoring.effects.live import WINDOW, Stages, compare_sides, effect_of
from core.stats.contrast import Sums

RUNS, RUNS_BETWEEN_MEASUREMENTS, WITHHELD, PASS_RATE = 1_000_000, 2000, 0.1, 0.7


def million_runs(rng: Generator, gain: float) -> Verdicts:
    """With no gain, whether it ever gets a verdict. With one, whether it is said to help in the end.

    The rival looks only at the latest window of runs.
    """
    withheld = rng.binomial(RUNS_BETWEEN_MEASUREMENTS, WITHHELD, RUNS // RUNS_BETWEEN_MEASUREMENTS)
    runs = np.array([withheld, RUNS_BETWEEN_MEASUREMENTS - withheld])
    passes = rng.binomial(runs, [[PASS_RATE], [PASS_RATE + gain]])
    totals = np.pad(np.array([runs, passes]).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))

    def between(start: int, end: int) -> Stages:
        without, given = (
            Sums(n, n, passed, passed) for n, passed in (totals[..., end] - totals[..., start]).T.tolist()
        )
        return {WITHHELD: (without, given)}

    def verdicts(end: int) -> tuple[str, str]:
        latest = between(max(end - WINDOW // RUNS_BETWEEN_MEASUREMENTS, 0), end)
        return effect_of(between(0, end), lambda: latest).verdict, compare_sides(latest).verdict

    if gain:
        return Verdicts(*(verdict == "helps" for verdict in verdicts(len(withheld))))
    each = zip(*map(verdicts, range(1, len(withheld) + 1)), strict=True)
    return Verdicts(*(set(said) != {"unclear"} for said in each))
