"""Which runs of two versions are attempts at the same task, and the test that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Literal, TypeAlias

import numpy as np

from core.policies.columns import Runs, clusters_of, company
from core.stats.arrays import Bounds, Floats, Whole, linked
from core.stats.comparison import Comparison, compare_task_means, compare_unpaired, task_changes
from core.stats.intervals import Estimate, mean_estimate

Basis: TypeAlias = Literal["task_id", "task_text", "unpaired"]
Reading: TypeAlias = Callable[[Runs], Floats]

SCORE: Reading = attrgetter("score")
# Of either version's runs. Below it, pairing would throw away more than it gains.
_LEAST_MATCHED = 1 / 3


@dataclass(frozen=True)
class Matches:
    """Shared tasks, numbered from zero: the task of each run on each side, and the unit of each task."""

    a: Whole
    b: Whole
    units: Whole  # Tasks that occur in the same conversations make one unit.


@dataclass(frozen=True)
class Pairing:
    """Two versions' runs, matched by task where enough of them can be.

    `a` and `b` are the runs that the comparison rests on. `shared` counts common tasks, used or not.
    """

    a: Runs
    b: Runs
    shared: int
    matches: Matches | None = None

    @property
    def basis(self) -> Basis:
        if self.matches is None:
            return "unpaired"
        return "task_id" if self.a.has_task_id.any() else "task_text"

    @property
    def pairs(self) -> int:
        return self.shared if self.matches else 0

    def compare(self, read: Reading, bounds: Bounds | None, *, higher_is_better: bool = True) -> Comparison:
        if self.matches is None:
            (a, in_a), (b, in_b) = _known(self.a, read), _known(self.b, read)
            return compare_unpaired(
                a, b, bounds=bounds, clusters_a=in_a, clusters_b=in_b, higher_is_better=higher_is_better
            )
        a, b = self.task_means(read)
        both = ~np.isnan(b - a)
        _, units = np.unique(self.matches.units[both], return_inverse=True)
        count = units.max(initial=-1) + 1
        result = compare_task_means(
            *(_means(side[both], units, count) for side in (a, b)),
            single=len(self.a) == len(self.b) == self.shared and count == len(units),
            bounds=bounds,
            higher_is_better=higher_is_better,
        )
        change = task_changes(a[both], b[both])
        return replace(result, gained=int((change > 0).sum()), lost=int((change < 0).sum()))

    def task_means(self, read: Reading) -> tuple[Floats, Floats]:
        """Each side's mean for each shared task."""
        assert self.matches
        return _means(read(self.a), self.matches.a, self.shared), _means(
            read(self.b), self.matches.b, self.shared
        )


def pair(a: Runs, b: Runs) -> Pairing:
    shared, first, _ = np.intersect1d(a.task, b.task[b.task != 0], return_indices=True)
    in_a, in_b = a[np.isin(a.task, shared)], b[np.isin(b.task, shared)]
    if not len(shared) or max(len(in_a) / len(a), len(in_b) / len(b)) < _LEAST_MATCHED:
        return Pairing(a, b, len(shared))
    # In the order of A's runs, since that of the hashes differs from one process to the next.
    numbers = np.argsort(np.argsort(first))
    tasks = [numbers[np.searchsorted(shared, side.task)] for side in (in_a, in_b)]
    ties = [company(tasks[0], in_a.conversation), company(tasks[1], in_b.conversation)]
    units = linked(len(shared), np.concatenate(tasks), np.concatenate(ties))
    return Pairing(in_a, in_b, len(shared), Matches(tasks[0], tasks[1], units))


def estimate(runs: Runs, read: Reading, bounds: Bounds | None) -> Estimate:
    found, clusters = _known(runs, read)
    return mean_estimate(found, bounds=bounds, clusters=clusters)


def _known(runs: Runs, read: Reading) -> tuple[Floats, list[int] | None]:
    """The values that there are, and their clusters."""
    values = read(runs)
    known = ~np.isnan(values)
    return values[known], clusters_of(runs.cluster[known])


def _means(values: Floats, groups: Whole, count: int) -> Floats:
    known = ~np.isnan(values)
    sizes = np.bincount(groups[known], minlength=count)
    return np.bincount(groups[known], values[known], count) / np.where(sizes, sizes, np.nan)
