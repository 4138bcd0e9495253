"""Trial runs that nobody may look at: they would unseal a final set, or unblind a trial that is open."""

from sqlalchemy import ColumnElement
from sqlmodel import col, or_, select

from core.base.errors import ConflictError
from core.base.workspace import Context
from core.runs.trial_traces import traced_in_trial
from db.tables.runs import RunRow
from db.tables.trials import AttemptRow, CaseSetRow, TrialGuidanceRow, TrialRow


def concealed(ctx: Context) -> ColumnElement[bool]:
    """The condition on `RunRow` that a run is concealed. It is never NULL, so it can be negated."""
    trials = select(TrialRow.key).join(CaseSetRow).where(TrialRow.project_key == ctx.project_key)
    trials = trials.where(or_(TrialRow.state == "open", CaseSetRow.sealed))
    attempts = select(AttemptRow.run_id).where(col(AttemptRow.trial_key).in_(trials))
    guidance = select(TrialGuidanceRow.id).where(col(TrialGuidanceRow.trial_key).in_(trials))
    guided = col(RunRow.guidance_id).is_not(None) & col(RunRow.guidance_id).in_(guidance)
    # The SDK's traces are concealed for good, as the runs that were handed in have the same steps.
    return (col(RunRow.origin) == "trial") & or_(col(RunRow.id).in_(attempts), guided, traced_in_trial())


def refuse_concealed(ctx: Context, row: RunRow) -> None:
    query = select(RunRow.key).where(RunRow.key == row.key, concealed(ctx))
    if row.origin == "trial" and ctx.session.exec(query).first():
        raise ConflictError(
            f"Run {row.id} cannot be looked at: its trial is still open, or its case set is sealed.",
            code="concealed",
        )
