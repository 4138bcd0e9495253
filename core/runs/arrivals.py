"""Whether runs are arriving."""

from sqlmodel import col, select

from core.base.workspace import Context
from db.tables.runs import RunRow

_LOOKED_AT = 1000


def newest_run(ctx: Context) -> RunRow | None:
    query = select(RunRow).where(RunRow.project_key == ctx.project_key, RunRow.counted())
    return ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(1)).first()


def newest_live_run(ctx: Context) -> RunRow | None:
    """Among the latest runs, the newest that an agent sent itself."""
    query = select(RunRow.key, RunRow.origin).where(RunRow.project_key == ctx.project_key, RunRow.in_sight())
    latest = ctx.session.exec(
        query.where(RunRow.sent()).order_by(col(RunRow.started_at).desc()).limit(_LOOKED_AT)
    )
    key = next((key for key, origin in latest.all() if origin == "live"), None)
    return ctx.session.get(RunRow, key) if key else None
