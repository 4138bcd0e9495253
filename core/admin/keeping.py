"""How long a project keeps its data, and which runs it keeps whole for good."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, or_
from sqlalchemy.orm import aliased
from sqlmodel import col, select

from core.base.sections import Section
from core.base.workspace import Context
from core.scoring.lookup import of_run
from db.tables.audits import AuditItemRow, AuditRow
from db.tables.base import HistoryRow
from db.tables.proposals import EvidenceRow, ProposalRow, RevisionRow
from db.tables.runs import RunRow
from db.tables.scoring import ScoreRow
from db.tables.trials import CaseRow, CaseSetRow

# Long enough for a weekly audit that comes a week late.
FEWEST_DAYS = 14
MOST_DAYS = 36_500


class Retention(Section):
    section = "retention"

    # Counted from a run's start. Without it, everything is kept.
    days: Annotated[int, Field(ge=FEWEST_DAYS, le=MOST_DAYS)] | None = None


def cutoff_at(ctx: Context, at: datetime) -> datetime | None:
    """What is older than this is past the project's period, if it has one."""
    days = Retention.load(ctx).days
    return None if days is None else at - timedelta(days)


def kept_whole(ctx: Context, cutoff: datetime) -> ColumnElement[bool]:
    """The condition on `RunRow` that a run is recent or needed.

    A conversation reads as one transcript, so one such turn keeps them all.
    """
    turn = aliased(RunRow)
    kept_turn = select(turn.key).where(
        turn.project_key == ctx.project_key,
        turn.conversation_id == RunRow.conversation_id,
        or_(col(turn.started_at) >= cutoff, _needed(ctx, turn)),
    )
    return or_(col(RunRow.started_at) >= cutoff, _needed(ctx, RunRow), kept_turn.exists())


def _needed(ctx: Context, run: Any) -> ColumnElement[bool]:
    """The condition that a run is needed whole.

    That is one that is evidence, audited, scored or marked by a person, or replayed by a trial's case.
    """
    project = ctx.project_key
    evidence = select(EvidenceRow.key).join(RevisionRow).join(ProposalRow)
    marks = HistoryRow.subject == "run", HistoryRow.subject_id == run.id
    uses = [
        select(HistoryRow.key).where(HistoryRow.project_key == project, *marks),
        evidence.where(EvidenceRow.run_id == run.id, ProposalRow.project_key == project),
        select(AuditItemRow.key)
        .join(AuditRow)
        .where(AuditItemRow.run_id == run.id, AuditRow.project_key == project),
        select(CaseRow.key)
        .join(CaseSetRow)
        .where(CaseRow.run_id == run.id, CaseSetRow.project_key == project),
        select(ScoreRow.key).where(of_run(ctx, run.id), ScoreRow.source == "human"),
    ]
    return or_(*(use.correlate(run).exists() for use in uses))
