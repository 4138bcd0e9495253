"""Trial runs that nobody may look at: they would unseal a final set, or unblind a trial that is open."""

from sqlalchemy import ColumnElement
from sqlmodel import col, or_, select

from core.base.errors import ConflictError
from core.base.workspace import Context
from db.tables.runs import RunRow
from db.tables.trials import AttemptRow, CaseSetRow, TrialRow


def concealed(ctx: Context) -> ColumnElement[bool]:
    """The condition on `RunRow` that a run is concealed. It is never NULL, so it can be negated."""
    trials = select(TrialRow.key).join(CaseSetRow).where(TrialRow.project_key == ctx.project_key)
    trials = trials.where(or_(TrialRow.state == "open", CaseSetRow.sealed))
    attempts = select(AttemptRow.run_id).where(col(AttemptRow.trial_key).in_(trials))
    return (col(RunRow.origin) == "trial") & col(RunRow.id).in_(attempts)


def refuse_concealed(ctx: Context, row: RunRow) -> None:
    query = select(RunRow.key).where(RunRow.key == row.key, concealed(ctx))
    if row.origin == "trial" and ctx.session.exec(query).first():
        raise ConflictError(
            f"Run {row.id} cannot be looked at: its trial is still open, or its case set is sealed.",
            code="concealed",
        )
