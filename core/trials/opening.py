"""Opening a trial, which freezes its arms, its cases and the way that it is scored."""

import uuid
from collections.abc import Collection, Iterable

from sqlmodel import col, select

from core.base import history
from core.base.errors import InvalidError, TooLargeError
from core.base.text import counted
from core.base.workspace import Context
from core.guidance.arms import open_trial_row, require_runner
from core.guidance.matching import folded
from core.policies import versions
from core.policies.limits import RiseLimits
from core.proposals import lineage
from core.proposals.model import Revision
from core.runs.bodies import find_rows, load_runs
from core.runs.redaction import Redactor
from core.trials import casesets
from core.trials.cases import Case, Part
from core.trials.inputs import INPUT, asked_in
from core.trials.judged import trusted_judges
from core.trials.model import Change, Design, Trial, Tried
from core.trials.plans import ARMS, Arms, Plan, Scoring, build_arms
from core.trials.records import tries_on
from core.trials.repeats import one_part_each
from core.trials.store import get_trial
from db.bulk import chunks, insert_rows
from db.columns import now
from db.tables.proposals import EvidenceRow, RevisionRow
from db.tables.runs import RunRow
from db.tables.trials import AttemptRow, TrialArmRow, TrialRevisionRow, TrialRow


def open_trial(ctx: Context, plan: Plan, *, screening: Collection[int] | None = None) -> Trial:
    """With `screening`, it is run on the cases with those keys, only to choose among remedies."""
    require_runner(ctx)
    case_set = casesets.get_set(ctx, plan.cases, plan.cases_version)
    cases, arms = casesets.load_cases(ctx, case_set.key), build_arms(ctx, plan)
    cases = {key: case for key, case in cases.items() if screening is None or key in screening}
    parts = _parts(ctx, cases, arms.batch)
    if screening is None and set(parts.values()) <= {"original"}:
        raise InvalidError(
            f"No case of {case_set.label} is held out: all are original failures or evidence for the change."
        )
    if len(cases) * plan.repeats > casesets.MOST_CASES:
        raise TooLargeError(f"Each arm makes at most {casesets.MOST_CASES:,} runs. Ask for fewer repeats.")
    scoring = _scoring(plan, cases.values())
    case_set = casesets.count_use(ctx, case_set) if screening is None else case_set
    design = Design(
        baseline=arms.version,
        from_live=arms.version == versions.live_label(ctx),
        tried=_named(arms.tried),
        beside=_named(one for one in arms.batch if one not in arms.tried),
        removed=arms.removed,
        changes=[Change(name=edit.name, before=edit.before, after=edit.after) for edit in arms.edits],
        shared=plan.shared.parts(),
        code=plan.code or any(one.kind == "patch" for one in arms.tried),
        scoring=scoring,
        match=plan.match,
        judges=trusted_judges(ctx, {case.task_type for case in cases.values()}) if scoring == "judge" else [],
        use=case_set.uses,
        warnings=case_set.warnings,
        dropped=sorted(arms.baseline.keys - arms.candidate.keys),
        repeats=plan.repeats,
        tries=tries_on(ctx, case_set) if screening is None else 1,
        screening=screening is not None,
        limits=RiseLimits(latency_rise=plan.latency_rise, cost_rise=plan.cost_rise),
    )
    row = TrialRow(
        project_key=ctx.project_key,
        title=Redactor.of(ctx).text(plan.title.strip()) or str(arms),
        set_key=case_set.key,
        design=design.model_dump(mode="json"),
        opened_by=ctx.actor,
    )
    ctx.session.add(row)
    ctx.session.flush()
    _freeze(ctx, row.key, arms, parts, plan.repeats)
    summary = f"Opened trial {row.key} on {case_set.label}: {row.title}"
    detail = {"revisions": [f"{one.id}@{one.number}" for one in arms.tried], "use": case_set.uses}
    history.record(ctx, "trial", str(row.key), "opened", summary, detail=detail)
    return get_trial(ctx, row.key)


def cancel(ctx: Context, trial_id: int) -> Trial:
    """Cancel an open trial, which gets no verdict. Its use of the case set still counts."""
    row = open_trial_row(ctx, trial_id)
    row.state, row.closed_at = "cancelled", now()
    history.record(ctx, "trial", str(trial_id), "cancelled", f"Cancelled trial {trial_id}: {row.title}")
    return get_trial(ctx, trial_id)


def _freeze(ctx: Context, trial_key: int, arms: Arms, parts: dict[int, Part], repeats: int) -> None:
    for name, arm in zip(ARMS, (arms.baseline, arms.candidate), strict=True):
        weights = {str(key): weight for key, weight in arm.members.values()}
        ctx.session.add(
            TrialArmRow(trial_key=trial_key, arm=name, policy=arm.policy.model_dump(), weights=weights)
        )
    ctx.session.add_all(TrialRevisionRow(revision_key=one.key, trial_key=trial_key) for one in arms.tried)
    # The arms take turns to go first, so that neither gains from a warm cache or a quiet hour.
    rows = [
        {"trial_key": trial_key, "case_key": key, "arm": arm, "part": part, "repetition": repetition}
        | {"run_id": f"trial-{trial_key}-{uuid.uuid4().hex[:12]}", "state": "waiting", "facts": {}}
        for repetition in range(repeats)
        for place, (key, part) in enumerate(parts.items(), repetition)
        for arm in (ARMS[::-1] if place % 2 else ARMS)
    ]
    insert_rows(ctx.session, AttemptRow, rows)


def _parts(ctx: Context, cases: dict[int, Case], batch: list[Revision]) -> dict[int, Part]:
    """Each case's part in this trial, by its key.

    A case that these proposals, or those that they are built on, were ever learnt from is not held out.
    """
    batch = [*batch, *(source for one in batch for source in lineage.sources(ctx, one))]
    cited = select(EvidenceRow.run_id).join(RevisionRow)
    run_ids = {
        run_id
        for keys in chunks(one.proposal_key for one in batch)
        for run_id in ctx.session.exec(cited.where(col(RevisionRow.proposal_key).in_(keys)))
    }
    rows = find_rows(ctx, run_ids).values()
    task_ids = {row.task_id for row in rows if row.task_id}
    conversations = {row.conversation_id for row in rows if row.conversation_id}
    keys = {row.key for row in rows}
    if any(case.is_conversation for case in cases.values()):
        of_project = select(RunRow.key).where(RunRow.project_key == ctx.project_key)
        for ids in chunks(conversations):
            keys.update(ctx.session.exec(of_project.where(col(RunRow.conversation_id).in_(ids))))
    texts = [run.task for run in load_runs(ctx, list(keys)).values()]
    texts += [text for one in batch for text in one.content.get("examples", ()) if isinstance(text, str)]
    seen = set(map(folded, texts))

    def learnt_from(case: Case) -> bool:
        related = case.task_id in task_ids or case.conversation_id in conversations
        wordings = filter(None, [case.task, asked_in(case.data.get(INPUT))])
        # A greeting or a "yes" in common does not make two conversations the same.
        if case.is_conversation:
            same_words = seen.issuperset(map(folded, case.said))
        else:
            same_words = not seen.isdisjoint(map(folded, wordings))
        return related or case.run_id in run_ids or same_words

    return one_part_each(
        cases, {key: "original" if learnt_from(case) else case.part for key, case in cases.items()}
    )


def _scoring(plan: Plan, cases: Collection[Case]) -> Scoring:
    lacking = sum(not case.has_expectation for case in cases)
    if plan.scoring == "expected" and lacking:
        raise InvalidError(
            f"The set has {counted(lacking, 'case')} without an expected result or call. "
            "Add those, or score by your own check, a judge or people."
        )
    return plan.scoring or ("check" if lacking else "expected")


def _named(revisions: Iterable[Revision]) -> list[Tried]:
    return [
        Tried(key=one.key, id=one.id, kind=one.kind, number=one.number, title=one.title) for one in revisions
    ]
