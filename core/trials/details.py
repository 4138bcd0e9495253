"""The single cases behind a verdict."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from core.base.workspace import Context
from core.runs.bodies import find_rows, load_runs
from core.runs.erasing import ERASED
from core.runs.model import Run
from core.trials.calls import CallCheck
from core.trials.cases import Case
from core.trials.casesets import cases_by_key
from core.trials.checks import FAILED_CHECKS
from core.trials.model import Design, Trial
from core.trials.pairs import Attempt, AttemptPair, TriedCase, Values, by_case
from core.trials.records import record_of

Fate = Literal["broke", "fixed", "still failing", "inconclusive"]
SHOWN = 50


@dataclass(frozen=True)
class Side:
    run_id: str | None
    value: float | None
    output: Any
    trouble: str | None
    failed_checks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CaseResult:
    task: str
    part: str
    expected: Any
    baseline: Side
    candidate: Side
    also_accepted: list[Any] = field(default_factory=list)
    # All that the user says, if the case is a conversation.
    said: list[str] = field(default_factory=list)
    expected_calls: list[CallCheck] = field(default_factory=list)
    forbidden_calls: list[CallCheck] = field(default_factory=list)


def case_results(ctx: Context, trial: Trial, fate: Fate, limit: int = SHOWN) -> list[CaseResult]:
    """The cases that met this fate, with both arms' results.

    It gives none of an open trial, which may be scored blind, nor of a sealed set, which nobody is to tune
    on.
    """
    if trial.state != "concluded" or trial.cases.sealed:
        return []
    record = record_of(ctx, trial)
    # A verdict that names no reach was taken on every case. One that was not reached may still be failing.
    every_case = trial.result is None or trial.result.reached is None or fate == "still failing"
    tried = by_case(record.pairs, {}) if every_case else record.cases(trial.design)
    pairs = [_telling_pair(one, fate) for one in tried if _fate(one.values) == fate][:limit]
    cases = cases_by_key(ctx, (pair.case for pair in pairs))
    rows = find_rows(ctx, (side.run_id for pair in pairs for side in (pair.baseline, pair.candidate)))
    runs = {run.id: run for run in load_runs(ctx, [row.key for row in rows.values()]).values()}
    results = []
    for pair in pairs:
        case = cases.get(pair.case) or Case(task=ERASED)
        before, after = (
            _side(one, runs.get(one.run_id), case, trial.design) for one in (pair.baseline, pair.candidate)
        )
        right = (
            case.also_accepted,
            case.said * case.is_conversation,
            case.expected_calls,
            case.forbidden_calls,
        )
        results.append(CaseResult(case.task, pair.part, case.expected, before, after, *right))
    return results


def _fate(values: Values | None) -> Fate | None:
    if values is None:
        return "inconclusive"
    before, after = values
    if not math.isclose(before, after, rel_tol=1e-12):
        return "fixed" if after > before else "broke"
    return None if after == 1 else "still failing"


def _telling_pair(case: TriedCase, fate: Fate) -> AttemptPair:
    """Of a case's several pairs of runs, one that shows its fate."""
    return next((pair for pair in case.pairs if _fate(pair.values) == fate), case.pairs[0])


def _side(attempt: Attempt, run: Run | None, case: Case, design: Design) -> Side:
    if run is None:
        return Side(None, None, None, attempt.trouble or "It was not run.")
    failed = list((run.model_extra or {}).get(FAILED_CHECKS, ())) if attempt.facts.failed else []
    # The error that a block ends a run with says less than the check that its call failed.
    error = None if failed and attempt.facts.cut_short else run.error
    answered = design.scoring == "expected" and case.answers and attempt.value == 0 and not run.error
    if answered and case.checks_calls and not case.accepts(run.output, design.match):
        failed.append("Its answer is not the expected one.")
    return Side(run.id, attempt.value, run.output, attempt.trouble or error, failed)
