"""Which runs of two versions are attempts at the same task, and which are not independent."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean
from typing import Literal, TypeAlias

from core.policies.samples import Attempt
from core.stats.arrays import Bounds, codes
from core.stats.comparison import Comparison, compare_paired, compare_unpaired
from core.stats.intervals import Estimate, mean_estimate

Basis: TypeAlias = Literal["task_id", "task_text", "unpaired"]
Task: TypeAlias = tuple[str | None, str | int]
Reading: TypeAlias = Callable[[Attempt], float | None]

# Of either version's runs. Below it, pairing would throw away more than it gains.
_LEAST_MATCHED = 1 / 3
# A text that is more of a version's runs than this is a stock question, asked anew each time.
_COMMONEST_TEXT = 0.1

SCORE: Reading = attrgetter("score")


@dataclass(frozen=True)
class Match:
    """Both versions' runs of one task."""

    a: list[Attempt]
    b: list[Attempt]


@dataclass(frozen=True)
class Pairing:
    """`a` and `b` are the runs that the comparison rests on. `shared` counts common tasks, used or not."""

    basis: Basis
    a: Sequence[Attempt]
    b: Sequence[Attempt]
    matches: Sequence[Match] = ()
    shared: int = 0

    def compare(self, read: Reading, bounds: Bounds | None, *, higher_is_better: bool = True) -> Comparison:
        if self.basis != "unpaired":
            return compare_paired(*self._units(read), bounds=bounds, higher_is_better=higher_is_better)
        (a, clusters_a), (b, clusters_b) = readings(self.a, read), readings(self.b, read)
        return compare_unpaired(
            a,
            b,
            bounds=bounds,
            clusters_a=clusters_a,
            clusters_b=clusters_b,
            higher_is_better=higher_is_better,
        )

    def _units(self, read: Reading) -> tuple[dict[int, list[float]], dict[int, list[float]]]:
        """Each side's values by task. Tasks that share a conversation make one unit."""
        talks = [
            (task, run.conversation_id)
            for task, match in enumerate(self.matches)
            for run in match.a + match.b
            if run.conversation_id
        ]
        units = _linked(len(self.matches), talks)
        sizes = Counter(units)
        a: defaultdict[int, list[float]] = defaultdict(list)
        b: defaultdict[int, list[float]] = defaultdict(list)
        for unit, match in zip(units, self.matches, strict=True):
            before, after = values(match.a, read), values(match.b, read)
            if before and after:
                a[unit] += before if sizes[unit] == 1 else [fmean(before)]
                b[unit] += after if sizes[unit] == 1 else [fmean(after)]
        return a, b


def pair(a: Sequence[Attempt], b: Sequence[Attempt]) -> Pairing:
    tasks_a, tasks_b = by_task(a), by_task(b)
    shared = [task for task in tasks_a if task in tasks_b]
    matches = [Match(tasks_a[task], tasks_b[task]) for task in shared]
    used_a, used_b = [run for m in matches for run in m.a], [run for m in matches for run in m.b]
    if not matches or max(len(used_a) / len(a), len(used_b) / len(b)) < _LEAST_MATCHED:
        return Pairing("unpaired", a, b, shared=len(shared))
    by_id = any(isinstance(name, str) for _, name in shared)
    return Pairing("task_id" if by_id else "task_text", used_a, used_b, matches, len(shared))


def by_task(runs: Sequence[Attempt]) -> dict[Task, list[Attempt]]:
    """By id, else by text where the text is the whole task: not in a turn that leans on earlier ones."""
    turns = Counter(run.conversation_id for run in runs)
    tasks: defaultdict[Task, list[Attempt]] = defaultdict(list)
    for run in runs:
        if run.task_id:
            tasks[run.task_type, run.task_id].append(run)
        elif run.task_digest and (run.conversation_id is None or turns[run.conversation_id] == 1):
            tasks[run.task_type, run.task_digest].append(run)
    commonest = max((len(trials) for (_, name), trials in tasks.items() if isinstance(name, int)), default=0)
    if commonest > max(1, _COMMONEST_TEXT * len(runs)):
        return {task: trials for task, trials in tasks.items() if isinstance(task[1], str)}
    return tasks


def clusters(runs: Sequence[Attempt]) -> list[int]:
    """Runs that share a task id or a conversation get the same number."""
    tasks = codes([(run.task_type, run.task_id) if run.task_id else run.key for run in runs]).tolist()
    talks = [
        (task, run.conversation_id) for task, run in zip(tasks, runs, strict=True) if run.conversation_id
    ]
    units = _linked(len(runs), talks)
    return [units[task] for task in tasks]


def values(runs: Sequence[Attempt], read: Reading) -> list[float]:
    """A missing value is left out, never a zero."""
    return [value for value in map(read, runs) if value is not None]


def readings(runs: Sequence[Attempt], read: Reading) -> tuple[list[float], list[int]]:
    """The values that there are, and the cluster of each."""
    return values(runs, read), clusters([run for run in runs if read(run) is not None])


def estimate(runs: Sequence[Attempt], read: Reading, bounds: Bounds | None) -> Estimate:
    found, groups = readings(runs, read)
    return mean_estimate(found, bounds=bounds, clusters=groups)


def _linked(count: int, ties: Sequence[tuple[int, Hashable]]) -> Sequence[int]:
    """A number for each of `count` items, which is the same for those that a chain of ties joins."""
    first: dict[Hashable, int] = {}
    edges = [(item, other) for item, tie in ties if (other := first.setdefault(tie, item)) != item]
    if not edges:
        return range(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array(([True] * len(edges), tuple(zip(*edges, strict=True))), shape=(count, count))
    return [*map(int, connected_components(graph, directed=False)[1])]
