"""The days that a report covers."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement
from sqlmodel import col, select

from core.base.errors import InvalidError
from core.base.text import opening
from core.base.workspace import Context
from db.columns import now
from db.tables.base import HistoryRow
from db.tables.runs import RunRow

QUICK_PERIODS = {
    "last-7-days": "Last 7 days",
    "last-30-days": "Last 30 days",
    "last-week": "Last week",
    "this-month": "This month",
    "last-month": "Last month",
    "last-quarter": "Last quarter",
    "all-time": "All time",
}
DEFAULT_PERIOD = "last-30-days"
EARLIEST, LATEST = date(1970, 1, 1), date(2199, 12, 31)
DAY = timedelta(days=1)


class Period(BaseModel, frozen=True):
    """Whole days in UTC, the first and the last included."""

    first_day: date
    last_day: date

    @property
    def since(self) -> datetime:
        return datetime.combine(self.first_day, time(), UTC)

    @property
    def until(self) -> datetime:
        return datetime.combine(self.last_day, time(), UTC) + DAY

    @property
    def days(self) -> int:
        return (self.until - self.since).days

    @property
    def before(self) -> "Period":
        """The period of the same length that ends where this one begins."""
        return Period(first_day=self.first_day - self.days * DAY, last_day=self.first_day - DAY)

    def holds(self, moment: datetime) -> bool:
        return self.since <= moment < self.until

    def covers(self, column: Any) -> ColumnElement[bool]:
        """The condition that a column's time is in the period."""
        return (col(column) >= self.since) & (col(column) < self.until)

    def __str__(self) -> str:
        return str(self.first_day) if self.days == 1 else f"{self.first_day} to {self.last_day}"


def choose_period(
    ctx: Context, name: str | None = None, first_day: str | None = None, last_day: str | None = None
) -> Period:
    """One of `QUICK_PERIODS` by name, or the days from one date to another, as people type them.

    Without `last_day` it ends today. With nothing given, it is the last 30 days.
    """
    name, first_day, last_day = ((given or "").strip() for given in (name, first_day, last_day))
    if name and (first_day or last_day):
        raise InvalidError("Give either the name of a period or its dates, but not both.")
    if last_day and not first_day:
        raise InvalidError("Give the first day of the period as well as the last.")
    if not first_day:
        first, last = _quick(ctx, name or DEFAULT_PERIOD)
    else:
        first, last = read_day(first_day), read_day(last_day) if last_day else now().date()
    if last < first:
        raise InvalidError(f"The period's first day, {first}, is after its last day, {last}.")
    return Period(first_day=first, last_day=last)


def read_day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError as error:
        raise InvalidError(f"“{opening(text, 40)}” is not a date. Write it like 2026-03-31.") from error
    if not EARLIEST <= day <= LATEST:
        raise InvalidError(f"Choose a date from {EARLIEST} to {LATEST}.")
    return day


def _quick(ctx: Context, name: str) -> tuple[date, date]:
    if name not in QUICK_PERIODS:
        raise InvalidError(
            f"There is no period “{opening(name, 40)}”. Choose from {', '.join(QUICK_PERIODS)}."
        )
    today = now().date()
    if name == "all-time":
        return _first_day_of_project(ctx, today), today
    monday, month = today - today.weekday() * DAY, today.replace(day=1)
    quarter_end = month.replace(month=month.month - (month.month - 1) % 3) - DAY
    return {
        "last-7-days": (today - 6 * DAY, today),
        "last-30-days": (today - 29 * DAY, today),
        "last-week": (monday - 7 * DAY, monday - DAY),
        "this-month": (month, today),
        "last-month": ((month - DAY).replace(day=1), month - DAY),
        "last-quarter": (quarter_end.replace(month=quarter_end.month - 2, day=1), quarter_end),
    }[name]


def _first_day_of_project(ctx: Context, today: date) -> date:
    runs = select(RunRow.started_at).where(RunRow.project_key == ctx.project_key)
    decisions = select(HistoryRow.at).where(HistoryRow.project_key == ctx.project_key)
    oldest_first = runs.order_by(col(RunRow.started_at)), decisions.order_by(col(HistoryRow.key))
    firsts = [at.date() for query in oldest_first for at in ctx.session.exec(query.limit(1))]
    return max(min([today, *firsts]), EARLIEST)
