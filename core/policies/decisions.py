"""Decisions on what is served: who ended a version, and whether someone has acted meanwhile."""

from datetime import datetime

from sqlmodel import col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from core.base.errors import ConflictError
from core.base.text import digest, opening
from core.base.workspace import Context
from db.tables.base import HistoryRow
from db.tables.policies import SwitchRow
from db.tables.rollouts import RolloutRow

_ENDINGS = ("rolled back", "stopped")


def endings(ctx: Context) -> dict[tuple[str, str], tuple[datetime, str, str]]:
    """When, by whom and why each version was last rolled back or stopped, by its label and that state."""
    rows = ctx.session.exec(select_decisions(ctx, *_ENDINGS).order_by(col(HistoryRow.key)))
    return {(row.subject_id, row.action): (row.at, row.actor, row.reason) for row in rows}


def serving_stamp(ctx: Context) -> str:
    """A fingerprint of what is live and what is rolling out. Any switch of versions changes it."""
    switched = select(func.max(SwitchRow.key)).where(SwitchRow.project_key == ctx.project_key)
    running = select(RolloutRow.key).where(
        RolloutRow.project_key == ctx.project_key, col(RolloutRow.ended_at).is_(None)
    )
    return digest([ctx.session.exec(switched).one(), ctx.session.exec(running).first()])


def overtaken(ctx: Context) -> ConflictError:
    """The refusal of an action that was meant for an earlier state. It names what happened in between."""
    query = select_decisions(ctx, "released", "widened", "promoted", *_ENDINGS)
    last = ctx.session.exec(query.order_by(col(HistoryRow.key).desc()).limit(1)).first()
    what = f"{last.actor} acted first: {last.summary} (“{opening(last.reason, 200)}”). " if last else ""
    return ConflictError(
        f"{what}Check what is served now, and repeat this if you still want it.", code="stale"
    )


def select_decisions(ctx: Context, *actions: str) -> SelectOfScalar[HistoryRow]:
    mine = HistoryRow.project_key == ctx.project_key, HistoryRow.subject == "version"
    return select(HistoryRow).where(*mine, col(HistoryRow.action).in_(actions))
