"""Who decided what, when and why. A row commits with the decision that it describes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import bindparam
from sqlmodel import col, func, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from core.base.paging import Page, page_of_rows
from core.base.sheets import to_csv
from core.base.workspace import Context
from db.tables.base import HistoryRow

# Built once, since building a statement costs more than running this one.
_LAST_DECISION = select(func.max(HistoryRow.key)).where(col(HistoryRow.project_key) == bindparam("project"))
_JUDGES_A_RUN = (col(HistoryRow.subject) == "run") & (col(HistoryRow.action) != "revealed")


def record(
    ctx: Context,
    subject: str,
    subject_id: str,
    action: str,
    summary: str,
    *,
    reason: str = "",
    detail: dict[str, Any] | None = None,
) -> None:
    """Add a decision to the history.

    `subject` is a noun such as "experience", `action` a past tense, and `summary` one plain sentence.
    """
    ctx.session.add(
        HistoryRow(
            project_key=ctx.project_key,
            actor=ctx.actor,
            subject=subject,
            subject_id=subject_id,
            action=action,
            summary=summary,
            reason=reason,
            detail=detail or {},
        )
    )


def last_decision(ctx: Context) -> int | None:
    """The key of the project's latest history row.

    It rises with every decision, so whatever only decisions change can be kept until it does.
    """
    return ctx.session.connection().scalar(_LAST_DECISION, {"project": ctx.project_key})


@dataclass(frozen=True)
class HistoryFilter:
    subject: str | None = None
    subject_id: str | None = None
    action: str | None = None
    actor: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    text: str = ""
    # The ids of runs whose entries are left out, but for the revealing of their scores.
    blind_to: frozenset[str] = frozenset()


def entries(ctx: Context, wanted: HistoryFilter, *, limit: int = 100, offset: int = 0) -> list[HistoryRow]:
    """The history rows that match the filter, newest first."""
    newest_first = _matching(ctx, wanted).order_by(col(HistoryRow.key).desc())
    return list(ctx.session.exec(newest_first.limit(limit).offset(offset)))


class HistoryEntry(BaseModel):
    """One decision, as the History page shows it."""

    id: int
    at: datetime
    actor: str
    subject: str
    subject_id: str
    action: str
    summary: str
    reason: str


def page_of_entries(
    ctx: Context, wanted: HistoryFilter, cursor: int | None, limit: int
) -> Page[HistoryEntry]:
    rows, following = page_of_rows(ctx, _matching(ctx, wanted), HistoryRow.key, cursor, limit)
    return Page(items=[HistoryEntry(id=row.key, **row.model_dump()) for row in rows], next=following)


def runs_judged(ctx: Context) -> list[str]:
    """The ids of the runs that someone has marked, scored or reviewed."""
    query = select(HistoryRow.subject_id).where(HistoryRow.project_key == ctx.project_key, _JUDGES_A_RUN)
    return list(ctx.session.exec(query.distinct()))


def count(ctx: Context, wanted: HistoryFilter) -> int:
    return ctx.session.exec(select(func.count()).select_from(_matching(ctx, wanted).subquery())).one()


def as_csv(ctx: Context, wanted: HistoryFilter) -> bytes:
    columns = ["at", "actor", "subject", "subject_id", "action", "summary", "reason"]
    rows = ctx.session.exec(_matching(ctx, wanted).order_by(col(HistoryRow.key).desc()))
    return to_csv(columns, ([getattr(row, name) for name in columns] for row in rows))


def _matching(ctx: Context, wanted: HistoryFilter) -> SelectOfScalar[HistoryRow]:
    query = select(HistoryRow).where(HistoryRow.project_key == ctx.project_key)
    for name in ("subject", "subject_id", "action", "actor"):
        if value := getattr(wanted, name):
            query = query.where(getattr(HistoryRow, name) == value)
    if wanted.since:
        query = query.where(HistoryRow.at >= wanted.since)
    if wanted.until:
        query = query.where(HistoryRow.at < wanted.until)
    if wanted.blind_to:
        query = query.where(~(_JUDGES_A_RUN & col(HistoryRow.subject_id).in_(wanted.blind_to)))
    if wanted.text:
        searched = (HistoryRow.summary, HistoryRow.reason, HistoryRow.subject_id)
        query = query.where(or_(*(col(text).icontains(wanted.text, autoescape=True) for text in searched)))
    return query


@dataclass(frozen=True)
class HistoryChoices:
    subjects: list[str]
    actions: list[str]
    actors: list[str]


def choices(ctx: Context) -> HistoryChoices:
    """The values that there are to filter by."""
    query = select(HistoryRow.subject, HistoryRow.action, HistoryRow.actor).distinct()
    rows = ctx.session.exec(query.where(HistoryRow.project_key == ctx.project_key)).all()
    return HistoryChoices(*(sorted({row[place] for row in rows}) for place in range(3)))
