"""Gathering what a trial's verdict rests on: its own runs, and those of earlier trials of the same change."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlmodel import col, select

from core.base.text import digest
from core.base.workspace import Context
from core.proposals.skills import SERVED_KINDS
from core.trials.cases import Case, calls_text
from core.trials.casesets import CaseSet, cases_by_key, load_cases
from core.trials.model import Design, Result, Trial
from core.trials.pairs import AttemptPair, pairs_of
from core.trials.repeats import tasks_of
from core.trials.store import attempts_of
from core.trials.verdicts import Record
from db.tables.trials import AttemptRow, CaseSetRow, TrialGuidanceRow, TrialRow

_THE_CHANGE = {"tried", "beside", "removed", "changes", "shared", "code", "scoring", "match", "judges"}
_NOT_ASKED = "No run asked for guidance."
_NOT_SERVED = "It was not among what the runs were served."


def record_of(ctx: Context, trial: Trial) -> Record:
    """The record of a trial. That of a concluded one pools the trials that its verdict did."""
    cases, pairs = load_cases(ctx, trial.cases.key), pairs_of(attempts_of(ctx, trial.id))
    pooled = trial.result.pooled if trial.result else _same_change(ctx, trial)
    keys = {_fingerprint(case): key for key, case in cases.items()}
    found = {key: _on_these_cases(ctx, key, keys) for key in pooled}
    earlier = {key: shared for key, (shared, _) in found.items() if shared}
    whole = [key for key, (_, is_whole) in found.items() if is_whole]
    tasks = dict(zip(cases, tasks_of(list(cases.values())), strict=True))
    return Record(pairs, tasks, earlier, unserved_in(ctx, trial.id, trial.design), whole)


def unserved_in(ctx: Context, trial_id: int, design: Design) -> dict[int, str]:
    """The commonest reason why each revision on trial was left out, if the trial never served it."""
    query = select(TrialGuidanceRow.given, TrialGuidanceRow.left_out)
    calls = ctx.session.exec(
        query.where(TrialGuidanceRow.trial_key == trial_id, TrialGuidanceRow.arm == "candidate")
    ).all()
    served = {key for given, _ in calls for key in given}
    reasons: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for _, left_out in calls:
        for key, why in left_out.items():
            reasons[int(key)][why] += 1
    unexplained = _NOT_SERVED if calls else _NOT_ASKED
    return {
        one.key: max(reasons[one.key], key=reasons[one.key].__getitem__, default=unexplained)
        for one in design.tried
        if one.kind in SERVED_KINDS and one.key not in served
    }


def tries_on(ctx: Context, case_set: CaseSet) -> int:
    """Which try the set's latest use is. A trial that was never run, or reached no case, was no try."""
    made = select(AttemptRow).where(AttemptRow.trial_key == TrialRow.key, AttemptRow.state != "waiting")
    query = select(TrialRow, made.exists()).join(CaseSetRow).order_by(col(TrialRow.key).desc())
    query = query.where(TrialRow.project_key == ctx.project_key, CaseSetRow.name == case_set.name)
    return case_set.uses - sum(
        row.result.get("reached") == 0 or (row.state == "cancelled" and not ran)
        for row, ran in ctx.session.exec(query.limit(case_set.uses - 1))
    )


def _same_change(ctx: Context, trial: Trial) -> Sequence[int]:
    """The concluded trials of the same change on any version of the set, whose arms ran alike."""
    design = trial.design
    # Vetloop cannot see whether two checkouts hold the same code, unless the change is a patch.
    if design.screening or (design.code and not any(one.kind == "patch" for one in design.tried)):
        return []
    query = select(TrialRow).join(CaseSetRow).order_by(col(TrialRow.key))
    query = query.where(TrialRow.project_key == ctx.project_key, TrialRow.state == "concluded")
    change = design.model_dump(include=_THE_CHANGE)
    return [
        row.key
        for row in ctx.session.exec(query.where(CaseSetRow.name == trial.cases.name))
        if not row.design.get("screening")
        and Design.model_validate(row.design).model_dump(include=_THE_CHANGE) == change
        and (result := Result.model_validate(row.result)).reached != 0
        and not result.differences
    ]


def _on_these_cases(ctx: Context, trial_id: int, keys: dict[str, int]) -> tuple[list[AttemptPair], bool]:
    """An earlier trial's pairs on the cases that the set still holds unchanged, and whether that is all."""
    pairs = [pair for pair in pairs_of(attempts_of(ctx, trial_id)) if pair.values]
    cases = cases_by_key(ctx, (pair.case for pair in pairs))
    now = {key: keys.get(_fingerprint(case)) for key, case in cases.items()}
    shared = [pair._replace(case=key) for pair in pairs if (key := now.get(pair.case))]
    return shared, len(shared) == len(pairs)


def _fingerprint(case: Case) -> str:
    more: list[object]
    more = [case.also_accepted, case.expected_match] if case.also_accepted or case.expected_match else []
    more += calls_text(case.expected_calls, case.forbidden_calls)
    return digest([case.question, case.expected, *more])
