"""The single cases behind a verdict."""

from dataclasses import dataclass
from typing import Any, Literal

from core.base.workspace import Context
from core.runs.bodies import find_rows, load_runs
from core.runs.erasing import ERASED
from core.runs.model import Run
from core.trials.casesets import cases_by_key
from core.trials.model import Trial
from core.trials.store import attempts_of
from core.trials.verdicts import AttemptPair, pairs_of
from db.tables.trials import AttemptRow

Fate = Literal["broke", "fixed", "still failing", "inconclusive"]
SHOWN = 50


@dataclass(frozen=True)
class Side:
    run_id: str | None
    value: float | None
    output: Any
    trouble: str | None


@dataclass(frozen=True)
class CaseResult:
    task: str
    part: str
    expected: Any
    baseline: Side
    candidate: Side


def case_results(ctx: Context, trial: Trial, fate: Fate, limit: int = SHOWN) -> list[CaseResult]:
    """The cases that met this fate, with both arms' results.

    It gives none of an open trial, which may be scored blind, nor of a sealed set, which nobody is to tune
    on.
    """
    if trial.state != "concluded" or trial.cases.sealed:
        return []
    pairs = [pair for pair in pairs_of(attempts_of(ctx, trial.id)) if _fate(pair) == fate][:limit]
    cases = cases_by_key(ctx, (pair.baseline.case_key for pair in pairs))
    rows = find_rows(ctx, (side.run_id for pair in pairs for side in (pair.baseline, pair.candidate)))
    runs = {run.id: run for run in load_runs(ctx, [row.key for row in rows.values()]).values()}
    results = []
    for pair in pairs:
        case = cases.get(pair.baseline.case_key)
        before, after = (_side(one, runs.get(one.run_id)) for one in (pair.baseline, pair.candidate))
        results.append(
            CaseResult(case.task if case else ERASED, pair.part, case and case.expected, before, after)
        )
    return results


def _fate(pair: AttemptPair) -> Fate | None:
    if pair.change is None:
        return "inconclusive"
    if pair.change:
        return "fixed" if pair.change > 0 else "broke"
    return None if pair.candidate.value == 1 else "still failing"


def _side(attempt: AttemptRow, run: Run | None) -> Side:
    if run is None:
        return Side(None, None, None, attempt.why_inconclusive or "It was not run.")
    unscored = "It was not scored." if attempt.state == "unscored" else None
    return Side(run.id, attempt.value, run.output, attempt.why_inconclusive or unscored or run.error)
