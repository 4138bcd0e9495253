"""Both arms' figures on one measure, with each task counted once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from core.stats.arrays import PASS_FAIL, Bounds, Floats
from core.stats.comparison import compare_task_means, task_changes
from core.stats.intervals import mean_estimate
from core.trials.model import ArmFigures
from core.trials.pairs import TriedCase, Values, means

# A case's task, and both arms' means on the case.
Measured = tuple[Hashable, Values | None]


def score_figures(name: str, cases: Iterable[TriedCase]) -> ArmFigures:
    return arm_figures(name, [(case.task, case.values) for case in cases], PASS_FAIL)


def cost_of(cases: Iterable[TriedCase], fact: str) -> list[Measured]:
    """Each case's means of a field of `Facts`. A blocked run was cut short, so its pair is left out."""

    def known(case: TriedCase) -> Iterable[Values]:
        for pair in case.pairs:
            before, after = getattr(pair.baseline.facts, fact), getattr(pair.candidate.facts, fact)
            cut_short = pair.baseline.facts.cut_short or pair.candidate.facts.cut_short
            if not cut_short and None not in (pair.baseline.value, pair.candidate.value, before, after):
                yield before, after

    return [(case.task, means(known(case))) for case in cases if case.values]


def arm_figures(name: str, cases: Sequence[Measured], bounds: Bounds | None) -> ArmFigures:
    """A share is better higher. What has no bounds is a cost, and better lower."""
    before, after = task_means(cases)
    # Means that are all passes or failures take the exact test, however many runs are behind them.
    found = compare_task_means(before, after, single=True, bounds=bounds, higher_is_better=bool(bounds))
    changes = task_changes(*_columns(values for _, values in cases if values)) * (1 if bounds else -1)
    return ArmFigures(
        name=name,
        pairs=len(changes),
        inconclusive=len(cases) - len(changes),
        baseline=mean_estimate(before, bounds=bounds),
        candidate=mean_estimate(after, bounds=bounds),
        gain=found.difference,
        interval=found.interval,
        p_value=found.p_value,
        direction=found.verdict,
        fixed=int((changes > 0).sum()),
        broke=int((changes < 0).sum()),
        tasks=len(before),
    )


def task_means(cases: Iterable[Measured]) -> tuple[Floats, Floats]:
    by_task: defaultdict[Hashable, list[Values]] = defaultdict(list)
    for task, values in cases:
        if values:
            by_task[task].append(values)
    return _columns(filter(None, map(means, by_task.values())))


def _columns(values: Iterable[Values]) -> tuple[Floats, Floats]:
    both = np.array(list(values), dtype=float).reshape(-1, 2)
    return both[:, 0], both[:, 1]
