"""From the pairs of attempts to the verdict.

Each task is one pair: the mean of its runs in each arm. Two things rule out a pass, whatever the gain:

- A sign of harm in any part. That is a loss as rare as four tasks broken and none fixed, a loss of two tasks
  that is a quarter of the part, or a loss of two cases that is over half of it.
- Too few results. Over a fifth of the held-out cases are inconclusive, or most of the look-alikes or earlier
  successes are.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from core.base.figures import percent
from core.base.text import counted
from core.policies.limits import EXPENSES, Expense
from core.stats.comparison import compare_task_means
from core.stats.intervals import ALPHA
from core.stats.mcnemar import mcnemar_p_value
from core.stats.spending import alpha_for
from core.trials import notes
from core.trials.cases import GUARDING, PARTS
from core.trials.figures import arm_figures, cost_of, score_figures, task_means
from core.trials.model import ArmFigures, Design, Result, Verdict
from core.trials.pairs import AttemptPair, TriedCase, by_case
from core.trials.wording import COST_UNITS, cases_in_words, gain_in_words

# Runs that leave the record may be just those that the candidate breaks, so many of them rule out a pass.
MOST_INCONCLUSIVE = 0.2
# The exact test needs this many changed tasks to show anything.
FEWEST_TASKS = 6
# A part's loss is a sign of harm if it is as rare as four tasks broken and none fixed, or if it is large.
_SIGN_P_VALUE, _LARGE_LOSS, _LARGE_LOSS_TASKS = 0.125, 0.25, 2
_COSTS = {"steps": ("Steps", "steps"), "latency": ("Latency", "duration_s"), "cost": ("Cost", "cost_usd")}
_MORE = "More cases, or several runs of each, would narrow the interval."


@dataclass(frozen=True)
class Record:
    """What a verdict rests on.

    `tasks` gives each case's task. `earlier` has the pairs of the trials that are pooled, by trial.
    `whole` are those of them whose every case is still in the set.
    `unserved` says why each revision on trial was never served, if it was not.
    """

    pairs: Sequence[AttemptPair]
    tasks: Mapping[int, Hashable] = field(default_factory=dict)
    earlier: Mapping[int, Sequence[AttemptPair]] = field(default_factory=dict)
    unserved: Mapping[int, str] = field(default_factory=dict)
    whole: Collection[int] = ()

    def was_reached(self, design: Design) -> bool:
        return any(pair.was_reached(design) for pair in self.pairs)

    def cases(self, design: Design) -> list[TriedCase]:
        """The cases that count. If the change reached none, all show how the agent does without it."""
        if not self.was_reached(design):
            return by_case(self.pairs, self.tasks)
        pairs = (pair for own in (self.pairs, *self.earlier.values()) for pair in own)
        return by_case((pair for pair in pairs if pair.counts(design)), self.tasks)


class _Ruling(NamedTuple):
    verdict: Verdict
    reason: str
    advice: str = ""
    over_limit: bool = False


def weigh(design: Design, record: Record) -> Result:
    cases = record.cases(design)
    reached = sum(any(pair.was_reached(design) for pair in case.pairs) for case in cases)
    held_out = score_figures("Held out", (case for case in cases if case.part != "original"))
    parts: dict[str, ArmFigures] = {
        part: score_figures(title, own)
        for part, title in PARTS.items()
        if (own := [case for case in cases if case.part == part])
    }
    costs = {name: arm_figures(title, cost_of(cases, fact), None) for name, (title, fact) in _COSTS.items()}
    if any(any(values) for _, values in cost_of(cases, "cost_is_estimate") if values):
        costs["cost"] = costs["cost"].model_copy(update={"name": "Cost (estimate from list prices)"})
    harms = [harm for part in parts.values() if reached and (harm := _sign_of_harm(part))]
    shown, possible = _over_limits(design, cases, costs)
    ruling = _regression(held_out, parts, shown) if reached else _unreached(design, record)
    ruling = ruling or _doubt(held_out, parts, harms, _remedy(cases)) or _gain(design, held_out)
    cautions = [*_cautions(parts, cases), *possible] if ruling.verdict == "passed" else []
    everything = by_case(record.pairs, record.tasks)
    pooled = list(record.earlier) if reached else []
    return Result(
        verdict=ruling.verdict,
        reason=" ".join([ruling.reason, *cautions]),
        advice=ruling.advice,
        held_out=held_out,
        parts=parts,
        costs=costs,
        differences=list(notes.differences(record.pairs)),
        notes=[*notes.about_runs(record.pairs, cases, reached, pooled), *design.warnings],
        reached=reached,
        all_held_out=score_figures("All held out", (one for one in everything if one.part != "original")),
        pooled=pooled,
        pooled_whole=[trial for trial in pooled if trial in record.whole],
        harms=harms,
        over_limit=ruling.over_limit,
        unserved=dict(record.unserved),
    )


def _unreached(design: Design, record: Record) -> _Ruling:
    lead = "The change reached the agent in none of the cases, so nothing was tested."
    if not any(pair.candidate.facts.guided for pair in record.pairs):
        advice = "Have the agent ask for guidance while a case runs, and open a new trial."
        return _Ruling("unclear", f"{lead} No run asked for guidance.", advice)
    if not design.tried:
        lead += " The baseline was never served what the candidate lacks."
    why = [reason for reason, _ in Counter(record.unserved.values()).most_common(1)]
    advice = "Use cases that it is meant for, or edit its scope, trigger or examples."
    return _Ruling("unclear", " ".join([lead, *why]), advice)


def _regression(held_out: ArmFigures, parts: Mapping[str, ArmFigures], excess: list[str]) -> _Ruling | None:
    if held_out.direction == "worse":
        return _Ruling("failed", f"The candidate is worse: {_held_out_gain(held_out)}.")
    if worse := [part for part in parts.values() if part.direction == "worse"]:
        named = "; ".join(f"{one.name.lower()}: {gain_in_words(one.gain, one.interval)}" for one in worse)
        return _Ruling("failed", f"The candidate is worse on {named}.")
    if excess:
        reason = f"{' '.join(excess)} Its gain is {_held_out_gain(held_out)}."
        return _Ruling("failed", reason, "If the gain is worth that, try it again with a higher limit.", True)
    return None


def _remedy(cases: Sequence[TriedCase]) -> str:
    """What to do about the runs that gave no result."""
    if any(pair.candidate.facts.blocked for case in cases if not case.values for pair in case.pairs):
        return "Give the blocked tool a stub, or have the cases expect or forbid its call."
    return "Read why, under the inconclusive cases."


def _doubt(
    held_out: ArmFigures, parts: Mapping[str, ArmFigures], harms: list[str], remedy: str
) -> _Ruling | None:
    """What rules out a pass, whatever the gain."""
    if harms:
        reason = f"There are signs of harm. {' '.join(harms)} The gain is {_held_out_gain(held_out)}."
        return _Ruling("unclear", reason, "Read the cases that broke, and narrow the change.")
    cases = held_out.pairs + held_out.inconclusive
    if not cases:
        reason = "The change reached only the failures that it was learnt from, and no held-out case."
        return _Ruling("unclear", reason, "Add other cases that it is meant for.")
    if held_out.inconclusive > MOST_INCONCLUSIVE * cases:
        reason = f"{held_out.inconclusive:,} of {cases:,} held-out cases gave no result, which is too many."
        return _Ruling("unclear", reason, remedy)
    for part in (parts[name] for name in GUARDING if name in parts):
        if part.inconclusive > max(part.pairs, 1):
            lost = f"{part.inconclusive:,} of {part.inconclusive + part.pairs:,} {part.name.lower()}"
            return _Ruling("unclear", f"{lost} gave no result, so harm there would not show.")
    return None


def _gain(design: Design, held_out: ArmFigures) -> _Ruling:
    gain = _held_out_gain(held_out)
    if held_out.direction == "better":
        if (held_out.p_value or 0) < alpha_for(design.tries):
            return _Ruling("passed", f"The candidate is better: {gain}.")
        return _Ruling(
            "unclear",
            f"The gain could be luck: it is {gain}, but the set has had {design.tries} trials, "
            "and among so many such a gain can come by chance.",
            "Run the same trial again, with several runs of each case, or use fresh cases.",
        )
    if not (held_out.fixed or held_out.broke):
        reason = f"The candidate changed the result of none of the {held_out.pairs:,} held-out cases."
        return _Ruling("unclear", reason)
    if (held_out.tasks or 0) < FEWEST_TASKS:
        reason = f"There are too few tasks to tell: {gain}."
        return _Ruling(
            "unclear", reason, f"It takes at least {FEWEST_TASKS} different tasks that it reaches."
        )
    return _Ruling("unclear", f"The difference could be chance: {gain}.", _MORE)


def _sign_of_harm(part: ArmFigures) -> str | None:
    loss, tasks = -(part.gain or 0), part.tasks or 0
    rare = part.p_value is not None and part.p_value <= _SIGN_P_VALUE
    large = loss >= _LARGE_LOSS and round(loss * tasks, 6) >= _LARGE_LOSS_TASKS
    # One task in many wordings is a single observation, but no reason to overlook that all of them broke.
    sweeping = loss > 2 * _LARGE_LOSS and part.broke >= _LARGE_LOSS_TASKS
    return _broken(part) + "." if loss > 0 and (rare or large or sweeping) else None


def _cautions(parts: Mapping[str, ArmFigures], cases: Sequence[TriedCase]) -> Iterator[str]:
    """What a pass leaves open."""
    for name, part in parts.items():
        if (part.gain or 0) < 0:
            yield f"{_broken(part)}, which is too few to tell from chance."
        elif name in GUARDING and (part.tasks or 0) < FEWEST_TASKS:
            yield f"{part.name}: with {cases_in_words(part)}, there are too few to tell whether it does harm."
    originals = [case.values for case in cases if case.part == "original" and case.values]
    if failing := sum(after < 1 for _, after in originals):
        yield f"Of {counted(len(originals), 'original failure')}, {failing:,} did not pass with it either."


def _over_limits(
    design: Design, cases: Sequence[TriedCase], costs: Mapping[str, ArmFigures]
) -> tuple[list[str], list[str]]:
    """A sentence for each rise that is shown to be over its limit, and for each that only may be."""
    shown, possible = [], []
    for expense in EXPENSES:
        figures = costs[expense]
        allowed = design.limits.allowed(expense, figures.baseline.value or 0)
        if allowed is None or (figures.gain or 0) <= allowed:
            continue
        before, after = task_means(cost_of(cases, _COSTS[expense][1]))
        rise = _rise(expense, figures, design)
        excess = compare_task_means(before + allowed, after, single=True, bounds=None)
        # A few very dear runs blunt the t-test, so it is also enough that clearly most are over.
        most = excess.gained > excess.lost and mcnemar_p_value(excess.gained, excess.lost) < ALPHA
        if most or excess.verdict == "better":
            shown.append(f"The candidate is over the limit on {expense}: {rise}.")
        else:
            possible.append(f"It may be over the limit on {expense}: {rise}.")
    return shown, possible


def _rise(expense: Expense, figures: ArmFigures, design: Design) -> str:
    show = COST_UNITS[expense]
    return (
        f"{show(figures.candidate.value)} a run against {show(figures.baseline.value)}, "
        f"where a rise of {percent(design.limits.rise(expense))} is allowed"
    )


def _broken(part: ArmFigures) -> str:
    fixed = f", and fixed {part.fixed:,}" * bool(part.fixed)
    return f"It broke {part.broke:,} of {part.pairs:,} {part.name.lower()}{fixed}"


def _held_out_gain(held_out: ArmFigures) -> str:
    return f"{gain_in_words(held_out.gain, held_out.interval)} on {cases_in_words(held_out, 'held-out case')}"
