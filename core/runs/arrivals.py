"""Whether runs are arriving."""

from datetime import UTC, datetime

from sqlalchemy import bindparam
from sqlmodel import col, func, select

from core.base.workspace import Context
from db.bulk import insert_rows, table_of
from db.tables.runs import LastArrivalRow, RunRow

_LOOKED_AT = 1000
_OWN = col(LastArrivalRow.project_key) == bindparam("project")
_NOTE, _LAST = table_of(LastArrivalRow).update().where(_OWN), select(LastArrivalRow.at).where(_OWN)
_REWRITTEN = select(LastArrivalRow.rewritten_at).where(_OWN)
_LAST_REMOVED = select(func.max(LastArrivalRow.last_removed_key))


def note_arrival(ctx: Context) -> None:
    """Note that the project's runs or scores have changed. It takes the real time, which never repeats."""
    at = datetime.now(UTC)
    if not ctx.session.connection().execute(_NOTE, {"project": ctx.project_key, "at": at}).rowcount:
        insert_rows(ctx.session, LastArrivalRow, [{"project_key": ctx.project_key, "at": at}])


def last_arrival(ctx: Context) -> datetime | None:
    """Whatever rests on the project's runs and scores can be kept until this changes."""
    return ctx.session.connection().scalar(_LAST, {"project": ctx.project_key})


def note_rewrite(ctx: Context, removed_key: int = 0) -> None:
    """Note that stored runs or scores were relabelled or deleted, runs up to `removed_key` among them."""
    note_arrival(ctx)
    noted = {"rewritten_at": datetime.now(UTC), "last_removed_key": max(removed_key, last_removed_key(ctx))}
    ctx.session.connection().execute(_NOTE, {"project": ctx.project_key, **noted})


def last_rewrite(ctx: Context) -> datetime | None:
    """Until this changes, runs and scores have only been added to."""
    return ctx.session.connection().scalar(_REWRITTEN, {"project": ctx.project_key})


def last_removed_key(ctx: Context) -> int:
    """The largest key of a deleted run, in any project."""
    return ctx.session.connection().scalar(_LAST_REMOVED) or 0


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
