"""From the pairs of attempts to the verdict."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from core.base.text import counted
from core.stats.arrays import Bounds
from core.stats.comparison import compare_task_means
from core.stats.intervals import mean_estimate
from core.trials.cases import PARTS
from core.trials.model import ArmFigures, Design, Facts, Result, Verdict
from core.trials.wording import gain_in_words
from db.tables.trials import AttemptRow

# Runs that leave the record may be just those that the candidate breaks, so many of them rule out a pass.
MOST_INCONCLUSIVE = 0.2
_SHARE: Bounds = (0, 1)
_COSTS: dict[str, tuple[str, Callable[[Facts], float | None]]] = {
    "steps": ("Steps", lambda facts: facts.steps),
    "latency": ("Latency", lambda facts: facts.duration_s),
    "cost": ("Cost", lambda facts: facts.cost_usd),
}


@dataclass(frozen=True)
class AttemptPair:
    baseline: AttemptRow
    candidate: AttemptRow

    @property
    def part(self) -> str:
        return self.baseline.part

    @property
    def values(self) -> tuple[float | None, float | None]:
        return self.baseline.value, self.candidate.value

    @property
    def change(self) -> float | None:
        before, after = self.values
        return None if before is None or after is None else after - before


def pairs_of(attempts: Sequence[AttemptRow]) -> list[AttemptPair]:
    by_case: defaultdict[int, dict[str, AttemptRow]] = defaultdict(dict)
    for attempt in attempts:
        by_case[attempt.case_key][attempt.arm] = attempt
    return [AttemptPair(**arms) for arms in by_case.values()]


def weigh(design: Design, pairs: Sequence[AttemptPair]) -> Result:
    held_out = _figure("Held out", [pair.values for pair in pairs if pair.part != "original"], _SHARE)
    parts: dict[str, ArmFigures] = {
        part: _figure(title, values, _SHARE)
        for part, title in PARTS.items()
        if (values := [pair.values for pair in pairs if pair.part == part])
    }
    facts = [
        (Facts.model_validate(pair.baseline.facts), Facts.model_validate(pair.candidate.facts))
        for pair in pairs
        if pair.change is not None
    ]
    costs = {
        name: _figure(title, [(read(before), read(after)) for before, after in facts], None)
        for name, (title, read) in _COSTS.items()
    }
    verdict, reason = _verdict(held_out, list(parts.values()))
    return Result(
        verdict=verdict,
        reason=reason,
        held_out=held_out,
        parts=parts,
        costs=costs,
        differences=list(_differences(facts)),
        notes=[*_notes(design, facts, len(pairs)), *design.warnings],
    )


def _figure(
    name: str, values: Sequence[tuple[float | None, float | None]], bounds: Bounds | None
) -> ArmFigures:
    """Both arms' figures on one measure.

    A share is better higher. What has no bounds is a cost, and better lower.
    """
    both = np.array([pair for pair in values if None not in pair], dtype=float).reshape(-1, 2)
    before, after = both[:, 0], both[:, 1]
    found = compare_task_means(before, after, single=True, bounds=bounds, higher_is_better=bool(bounds))
    return ArmFigures(
        name=name,
        pairs=len(both),
        inconclusive=len(values) - len(both),
        baseline=mean_estimate(before, bounds=bounds),
        candidate=mean_estimate(after, bounds=bounds),
        gain=found.difference,
        interval=found.interval,
        p_value=found.p_value,
        direction=found.verdict,
        fixed=found.gained if bounds else found.lost,
        broke=found.lost if bounds else found.gained,
    )


def _verdict(held_out: ArmFigures, parts: list[ArmFigures]) -> tuple[Verdict, str]:
    gain = f"{gain_in_words(held_out.gain, held_out.interval)} on {counted(held_out.pairs, 'held-out case')}"
    if held_out.direction == "worse":
        return "failed", f"The candidate is worse: {gain}."
    if worse := [part for part in parts if part.direction == "worse"]:
        named = "; ".join(f"{one.name.lower()}: {gain_in_words(one.gain, one.interval)}" for one in worse)
        return "failed", f"The candidate is worse on {named}."
    cases = held_out.pairs + held_out.inconclusive
    if held_out.inconclusive > MOST_INCONCLUSIVE * cases:
        return (
            "unclear",
            f"{held_out.inconclusive:,} of {cases:,} held-out cases gave no result, which is too many.",
        )
    if held_out.direction == "better":
        return "passed", f"The candidate is better: {gain}, and no part is worse."
    if not (held_out.fixed or held_out.broke):
        return (
            "unclear",
            f"The candidate changed the result of none of the {held_out.pairs:,} held-out cases.",
        )
    return "unclear", f"The difference could be chance: {gain}."


def _differences(facts: Sequence[tuple[Facts, Facts]]) -> Iterator[str]:
    """A sentence for each part of the setup in which the arms differ.

    A run that crashed may not have got as far as naming its model.
    """
    setups = [(one.setup, other.setup) for one, other in facts if not (one.crashed or other.crashed)]
    for name in sorted({name for pair in setups for setup in pair for name in setup}):
        values = [(one.get(name, "not given"), other.get(name, "not given")) for one, other in setups]
        if unlike := [pair for pair in values if pair[0] != pair[1]]:
            yield (
                f"The arms differ in their {name} on {counted(len(unlike), 'case')}: {unlike[0][0]} in the "
                f"baseline, {unlike[0][1]} in the candidate. The result may come from that."
            )


def _notes(design: Design, facts: Sequence[tuple[Facts, Facts]], cases: int) -> Iterator[str]:
    before, after = ([pair[side] for pair in facts] for side in (0, 1))
    if left := cases - len(facts):
        yield f"{counted(left, 'case')} gave no result in one arm or both, and did not count."
    crashes = [sum(one.crashed for one in side) for side in (before, after)]
    if any(crashes):
        yield f"Runs that ended in an error: {crashes[0]:,} in the baseline, {crashes[1]:,} in the candidate."
    if design.code or not facts:
        return
    if not any(one.guided for one in after):
        yield "No run asked for guidance, so the change never reached the agent."
    elif design.tried and (reached := sum(one.reached for one in after)) < len(after):
        yield f"The change reached the agent in {reached:,} of {counted(len(after), 'case')}."
