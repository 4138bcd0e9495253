"""Reading trials and their attempts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlmodel import col, func, select

from core.base.workspace import Context
from core.guidance.arms import trial_row
from core.proposals.model import IN_PLAY, Revision
from core.proposals.store import fetch, select_revisions
from core.trials.casesets import CaseSet
from core.trials.model import Design, Progress, Result, State, Trial
from db.tables.proposals import ProposalRow, RevisionRow
from db.tables.trials import AttemptRow, CaseSetRow, TrialRevisionRow, TrialRow

LISTED = 200
_OFFERED = 500


def get_trial(ctx: Context, trial_id: int) -> Trial:
    return _trials(ctx, [trial_row(ctx, trial_id)])[0]


def list_trials(
    ctx: Context, *, state: State | None = None, revision_key: int | None = None, limit: int = LISTED
) -> list[Trial]:
    """The project's trials, newest first."""
    query = select(TrialRow).where(TrialRow.project_key == ctx.project_key)
    if state:
        query = query.where(TrialRow.state == state)
    if revision_key:
        query = query.join(TrialRevisionRow).where(TrialRevisionRow.revision_key == revision_key)
    return _trials(ctx, ctx.session.exec(query.order_by(col(TrialRow.key).desc()).limit(limit)).all())


def triable(ctx: Context) -> list[Revision]:
    """The current revisions of the proposals that changed last, candidates first."""
    status = col(RevisionRow.status)
    query = select_revisions(ctx).where(col(RevisionRow.number) == ProposalRow.current, status.in_(IN_PLAY))
    return fetch(ctx, query.order_by(status != "candidate", col(ProposalRow.change).desc()).limit(_OFFERED))


def attempts_of(ctx: Context, trial_id: int, *states: str) -> Sequence[AttemptRow]:
    query = select(AttemptRow).where(AttemptRow.trial_key == trial_id).order_by(col(AttemptRow.key))
    return ctx.session.exec(query.where(col(AttemptRow.state).in_(states)) if states else query).all()


def _trials(ctx: Context, rows: Sequence[TrialRow]) -> list[Trial]:
    used = select(CaseSetRow).where(col(CaseSetRow.key).in_({row.set_key for row in rows}))
    sets = {row.key: CaseSet.of(row) for row in ctx.session.exec(used)}
    # One that is screening has only some of its set's cases.
    counts = _counts(ctx, [row.key for row in rows if row.state == "open" or row.design.get("screening")])
    trials = []
    for row in rows:
        result = Result.model_validate(row.result) if row.result else None
        states, cases, design = counts[row.key], sets[row.set_key], Design.model_validate(row.design)
        total = states.total() or 2 * cases.size * design.repeats
        trials.append(
            Trial(
                id=row.key,
                title=row.title,
                state=row.state,  # type: ignore[arg-type]
                verdict=result.verdict if result else None,
                cases=cases,
                design=design,
                progress=Progress(total, states["waiting"], states["unscored"]),
                result=result,
                opened_at=row.opened_at,
                opened_by=row.opened_by,
                closed_at=row.closed_at,
            )
        )
    return trials


def _counts(ctx: Context, trial_keys: list[int]) -> defaultdict[int, Counter[str]]:
    query = select(AttemptRow.trial_key, AttemptRow.state, func.count())
    query = query.where(col(AttemptRow.trial_key).in_(trial_keys))
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for key, state, count in ctx.session.exec(
        query.group_by(col(AttemptRow.trial_key), col(AttemptRow.state))
    ):
        counts[key][state] = count
    return counts
