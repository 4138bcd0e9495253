"""Answers to requests that were made before, and the runs that each may quote."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement
from sqlmodel import col, delete, select

from core.base.workspace import Context
from db.bulk import chunks
from db.columns import now
from db.tables.llm import AnswerRow, AnswerRunRow
from db.tables.runs import RunRow

KEPT_UNUSED = timedelta(days=90)


def find(ctx: Context, request: str) -> str | None:
    row = ctx.session.get(AnswerRow, (ctx.project_key, request))
    return row.answer if row else None


def keep(ctx: Context, request: str, answer: str, run_ids: Collection[str]) -> None:
    """Cache the answer to a request.

    Keeping it again counts as a use. It is not kept if a run was erased while the model read it.
    """
    erased = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.erased)
    if any(ctx.session.exec(erased.where(col(RunRow.id).in_(ids))).first() for ids in chunks(run_ids)):
        return
    ctx.session.merge(AnswerRow(project_key=ctx.project_key, request=request, answer=answer, at=now()))
    for run_id in set(run_ids):
        ctx.session.merge(AnswerRunRow(project_key=ctx.project_key, run_id=run_id, request=request))


def has_unused(ctx: Context, since: datetime) -> bool:
    return ctx.session.exec(select(AnswerRow.request).where(_unused(ctx, since)).limit(1)).first() is not None


def drop_unused(ctx: Context, since: datetime) -> None:
    unused = _unused(ctx, since)
    links = delete(AnswerRunRow).where(col(AnswerRunRow.project_key) == ctx.project_key)
    ctx.session.exec(links.where(col(AnswerRunRow.request).in_(select(AnswerRow.request).where(unused))))
    ctx.session.exec(delete(AnswerRow).where(unused))


def _unused(ctx: Context, since: datetime) -> ColumnElement[bool]:
    return (col(AnswerRow.project_key) == ctx.project_key) & (col(AnswerRow.at) < since)


def forget_runs(ctx: Context, run_ids: Iterable[str]) -> None:
    """Erase every answer to a request that held one of these runs."""
    answers = delete(AnswerRow).where(col(AnswerRow.project_key) == ctx.project_key)
    for ids in chunks(run_ids):
        linked = (col(AnswerRunRow.project_key) == ctx.project_key) & col(AnswerRunRow.run_id).in_(ids)
        ctx.session.exec(
            answers.where(col(AnswerRow.request).in_(select(AnswerRunRow.request).where(linked)))
        )
        ctx.session.exec(delete(AnswerRunRow).where(linked))
