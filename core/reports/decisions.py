"""What was approved and retired in a period. It is read from the history, which never changes."""

from collections import Counter
from datetime import datetime

from pydantic import BaseModel
from sqlmodel import col, select

from core.base.workspace import Context
from core.proposals.patches import Patch
from core.proposals.skills import SERVED_KINDS
from core.reports.period import Period
from db.bulk import chunks
from db.tables.base import HistoryRow
from db.tables.proposals import ProposalRow, RevisionRow

_LISTED, _COUNTED, _LOST_ITS_TRIAL = ("approved", "retired"), ("rejected", "suspended"), "marked as untested"


class ProposalDecision(BaseModel):
    """One decision on a proposal. `tested` says that the revision had passed a trial."""

    id: str
    kind: str
    revision: int
    title: str
    tested: bool
    at: datetime
    by: str
    reason: str


class ProposalDecisions(BaseModel):
    """The period's approvals and retirements, oldest first, and how many other decisions there were."""

    approved: list[ProposalDecision]
    retired: list[ProposalDecision]
    rejected: int
    suspended: int


def proposal_decisions(ctx: Context, period: Period) -> ProposalDecisions:
    query = select(HistoryRow).where(
        HistoryRow.project_key == ctx.project_key,
        col(HistoryRow.subject).in_([*SERVED_KINDS, Patch.kind]),
        HistoryRow.at >= period.since,
    )
    decided = query.where(col(HistoryRow.action).in_(_LISTED + _COUNTED), HistoryRow.at < period.until)
    rows = ctx.session.exec(decided.order_by(col(HistoryRow.key))).all()
    later = ctx.session.exec(query.where(HistoryRow.action == _LOST_ITS_TRIAL, HistoryRow.at >= period.until))
    still_tested = {*map(_revision_of, later)}
    revisions = _revisions(ctx, {row.subject_id for row in rows if row.action in _LISTED})

    def read(row: HistoryRow) -> ProposalDecision:
        title, untested = revisions[revision := _revision_of(row)]
        return ProposalDecision(
            id=row.subject_id,
            kind=row.subject,
            revision=revision[1],
            title=title,
            tested=not untested or revision in still_tested,
            at=row.at,
            by=row.actor,
            reason=row.reason,
        )

    approved, retired = ([read(row) for row in rows if row.action == action] for action in _LISTED)
    counts = Counter(row.action for row in rows)
    return ProposalDecisions(
        approved=approved, retired=retired, rejected=counts["rejected"], suspended=counts["suspended"]
    )


def _revision_of(row: HistoryRow) -> tuple[str, int]:
    return row.subject_id, row.detail["revision"]


def _revisions(ctx: Context, proposal_ids: set[str]) -> dict[tuple[str, int], tuple[str, bool]]:
    """Each revision's title and whether it is untested, by the proposal's id and its own number."""
    query = select(ProposalRow.id, RevisionRow.number, RevisionRow.title, RevisionRow.untested)
    query = query.join(RevisionRow).where(ProposalRow.project_key == ctx.project_key)
    return {
        (proposal_id, number): (title, untested)
        for ids in chunks(proposal_ids)
        for proposal_id, number, title, untested in ctx.session.exec(
            query.where(col(ProposalRow.id).in_(ids))
        )
    }
