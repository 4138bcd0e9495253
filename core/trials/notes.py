"""What a reader of a verdict should know of the runs behind it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from core.base.text import counted
from core.trials.pairs import AttemptPair, TriedCase

_CHECKS_NAMED = 5


def differences(pairs: Sequence[AttemptPair]) -> Iterator[str]:
    """A sentence for each part of the setup in which the arms differ.

    A run that crashed or was blocked may not have got as far as naming its model.
    """
    facts = [(pair.baseline.facts, pair.candidate.facts) for pair in pairs if pair.values]
    whole = [arms for arms in facts if not any(arm.crashed or arm.blocked or arm.cut_short for arm in arms)]
    setups = [(one.setup, other.setup) for one, other in whole]
    for name in sorted({name for pair in setups for setup in pair for name in setup}):
        values = [(one.get(name, "not given"), other.get(name, "not given")) for one, other in setups]
        if unlike := [pair for pair in values if pair[0] != pair[1]]:
            yield (
                f"The arms differ in their {name} on {counted(len(unlike), 'case')}: {unlike[0][0]} in the "
                f"baseline, {unlike[0][1]} in the candidate. The result may come from that."
            )


def about_runs(
    pairs: Sequence[AttemptPair], cases: Sequence[TriedCase], reached: int, pooled: Sequence[int]
) -> Iterator[str]:
    """`pairs` are all of this trial's own, and `cases` are those that count."""
    if 0 < reached < (size := len({pair.case for pair in pairs})):
        more = f", and of {len(cases) - reached:,} on which the candidate may have stopped short of it"
        yield (
            f"The change reached the agent in {reached:,} of {size:,} cases. "
            f"The figures are of those{more * (len(cases) > reached)}."
        )
    counting = {case.key for case in cases}
    if missed := {pair.case for pair in pairs if pair.part == "original"} - counting:
        yield f"It did not reach {counted(len(missed), 'original failure')}, so it cannot have fixed them."
    if pooled:
        which = f"trial{'s' * (len(pooled) > 1)} {', '.join(map(str, pooled))}"
        yield f"The same change was tried on these cases in {which}, whose runs count here too."
    if left := sum(case.values is None for case in cases):
        yield f"{counted(left, 'case')} gave no result in one arm or both, and did not count."
    arms = [pair.baseline.facts for pair in pairs], [pair.candidate.facts for pair in pairs]
    if any(blocks := [sum(one.blocked for one in arm) for arm in arms]):
        yield (
            f"Runs that tried a blocked call: {blocks[0]:,} in the baseline, {blocks[1]:,} in the candidate. "
            "Where only one arm did, its run counts as failed."
        )
    failed = [Counter(label for one in arm for label in one.failed) for arm in arms]
    for label, _ in (failed[0] + failed[1]).most_common(_CHECKS_NAMED):
        before, after = (arm[label] for arm in failed)
        yield f"Runs that {label}: {before:,} in the baseline, {after:,} in the candidate."
    if any(
        crashes := [sum(one.crashed and not (one.blocked or one.cut_short) for one in arm) for arm in arms]
    ):
        yield f"Runs that ended in an error: {crashes[0]:,} in the baseline, {crashes[1]:,} in the candidate."
    unsteady = any(len({pair.values for pair in case.pairs}) > 1 for case in cases)
    if unsteady:
        yield "Results vary between runs, so a case counts as fixed or broken if its share of passes moved."
