"""A trial's runs in pairs, and the pairs by case."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, Self

from core.trials.model import Design, Facts
from db.tables.trials import AttemptRow

Values = tuple[float, float]


class Attempt(NamedTuple):
    value: float | None
    facts: Facts
    run_id: str = ""
    trouble: str | None = None

    @classmethod
    def of(cls, row: AttemptRow) -> Self:
        unscored = {"unscored": "It was not scored.", "waiting": "It was not run."}.get(row.state)
        return cls(row.value, Facts.model_validate(row.facts), row.run_id, row.why_inconclusive or unscored)


class AttemptPair(NamedTuple):
    """One run of each arm on one case."""

    case: int
    part: str
    baseline: Attempt
    candidate: Attempt

    @property
    def values(self) -> Values | None:
        """Both arms' scores, if both have one. A block in one arm only is that arm's failure."""
        arms = self.baseline, self.candidate
        if all(arm.facts.blocked for arm in arms):
            return None
        before, after = (0.0 if arm.facts.blocked else arm.value for arm in arms)
        return None if before is None or after is None else (before, after)

    def was_reached(self, design: Design) -> bool:
        """Whether the arms were handed anything different."""
        before, after = self.baseline.facts, self.candidate.facts
        # A trial that opened before `dropped` was kept cannot tell who got what it removes.
        in_every_reply = design.changes or (design.removed and not design.dropped)
        return bool(
            design.code
            or before.reached
            or after.reached
            or (in_every_reply and (before.guided or after.guided))
        )

    def counts(self, design: Design) -> bool:
        """Whether the verdict rests on it. It does unless the change is known not to have reached it.

        A candidate that crashed, or asked less often than the baseline, may have stopped short of where the
        change is served. Leaving such pairs out would keep only its good runs. None counts in its favour.
        """
        if (values := self.values) is None or self.was_reached(design):
            return True
        before, after = self.baseline.facts, self.candidate.facts
        return (after.crashed or after.blocked or after.calls < before.calls) and values[1] <= values[0]


@dataclass(frozen=True)
class TriedCase:
    """All the pairs of runs on one case. Cases with the same `task` are one piece of evidence."""

    key: int
    part: str
    task: Hashable
    pairs: Sequence[AttemptPair]

    @cached_property
    def values(self) -> Values | None:
        return means(values for pair in self.pairs if (values := pair.values))


def pairs_of(attempts: Iterable[AttemptRow]) -> list[AttemptPair]:
    """The pairs among the attempts of one trial."""
    arms: defaultdict[tuple[int, str, int], dict[str, Attempt]] = defaultdict(dict)
    for row in attempts:
        arms[row.case_key, row.part, row.repetition][row.arm] = Attempt.of(row)
    return [AttemptPair(case, part, **both) for (case, part, _), both in arms.items()]


def by_case(pairs: Iterable[AttemptPair], tasks: Mapping[int, Hashable]) -> list[TriedCase]:
    """The pairs of each case. A case that `tasks` lacks, having been erased, is a task of its own."""
    grouped: defaultdict[int, list[AttemptPair]] = defaultdict(list)
    for pair in pairs:
        grouped[pair.case].append(pair)
    return [TriedCase(key, own[0].part, tasks.get(key, (key,)), own) for key, own in grouped.items()]


def means(values: Iterable[Values]) -> Values | None:
    sides = list(zip(*values, strict=True))
    return (fmean(sides[0]), fmean(sides[1])) if sides else None
