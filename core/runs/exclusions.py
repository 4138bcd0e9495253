"""Incidents and test traffic: runs that stay stored, but that mining and verdicts leave out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self, cast

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator
from sqlalchemy import ColumnElement, and_, false, func, or_
from sqlmodel import col, select
from typing_extensions import TypedDict

from core.base import history
from core.base.errors import ConflictError, TooLargeError
from core.base.figures import moment
from core.base.rows import own_row
from core.base.text import counted
from core.base.workspace import Context
from core.runs.model import LONGEST_NAME, Time
from core.runs.reasons import checked_reason
from core.runs.units import unit_name
from db.bulk import chunks
from db.columns import now
from db.tables.rollouts import ExclusionRow
from db.tables.runs import RunRow

Kind = Literal["incident", "test traffic"]
FILTERS = ("task_type", "tenant", "user", "model", "version")
MOST_ACTIVE = 200
# Counts look at this many of the latest runs in the period.
RUNS_COUNTED = 20_000

_Value = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME, pattern=r"^[^\x00]*$"),
]


class Marking(BaseModel):
    """The runs that match all of the given fields. Without `until`, it also covers runs yet to come."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    kind: Kind = "incident"
    since: Time | None = None
    until: Time | None = None
    task_type: _Value | None = None
    tenant: _Value | None = None
    user: _Value | None = None
    model: _Value | None = None
    version: _Value | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (self.since or self.until or self.filters):
            raise ValueError("Give a period or a filter. Without either, every run would be left out.")
        if self.since and self.until and self.until <= self.since:
            raise ValueError("The period must end after it starts.")
        return self

    @property
    def filters(self) -> dict[str, str]:
        return {name: value for name in FILTERS if (value := getattr(self, name))}

    @property
    def covers_all_to_come(self) -> bool:
        """Whether every future run is left out, so that nothing can be measured until it is lifted."""
        return not (self.until or self.filters)

    def describe(self, *, name_user: bool = True, unit: str = "run") -> str:
        """The marking in words, such as "runs from 2026-12-01 09:00 UTC with tenant acme"."""
        ends = (("from", self.since), ("until", self.until))
        period = " ".join(f"{word} {moment(at)}" for word, at in ends if at)
        filters = " and ".join(
            f"{name.replace('_', ' ')} {value}" if name_user or name != "user" else "one user"
            for name, value in self.filters.items()
        )
        return f"{unit}s" + f" {period} UTC" * bool(period) + f" with {filters}" * bool(filters)


@dataclass(frozen=True)
class Exclusion:
    id: int
    marking: Marking
    reason: str
    marked_by: str
    marked_at: datetime


@dataclass(frozen=True)
class Covered:
    """How many runs a marking covers. `capped` means that older runs were not looked at."""

    runs: int
    capped: bool
    unit: str = "run"

    def __str__(self) -> str:
        latest = f"{self.runs:,} of the latest {counted(RUNS_COUNTED, self.unit)}"
        return latest if self.capped else counted(self.runs, self.unit)


class ExclusionReadout(TypedDict):
    """An exclusion, with how many runs it leaves out. `capped` means that older runs were not counted."""

    id: int
    reason: str
    marked_by: str
    marked_at: datetime
    kind: Kind
    since: datetime | None
    until: datetime | None
    task_type: str | None
    tenant: str | None
    user: str | None
    model: str | None
    version: str | None
    runs: int
    capped: bool


class Lifted(BaseModel):
    id: int
    lifted: bool = True


def excluded(ctx: Context) -> ColumnElement[bool]:
    """The condition on `RunRow` that a run is excluded. It is never NULL, so it can be negated."""
    return or_(false(), *(_matches(one.marking) for one in active(ctx)))


def excluded_among(ctx: Context, run_keys: Iterable[int]) -> set[int]:
    query = select(RunRow.key).where(excluded(ctx))
    return {
        key for keys in chunks(run_keys) for key in ctx.session.exec(query.where(col(RunRow.key).in_(keys)))
    }


def left_out_note(runs: int, *, of: str | None = None, unit: str = "run") -> str:
    """A sentence on how many runs were left out, or empty if there are none. `of` is their version."""
    which = counted(runs, unit) + (f" of {of}" if of else "")
    return f"Left out {which} marked as an incident or test traffic." if runs else ""


def active(ctx: Context) -> list[Exclusion]:
    """The exclusions that have not been lifted, newest first."""
    return [*map(_read, _active_rows(ctx))]


def count_runs(ctx: Context, marking: Marking) -> Covered:
    latest = select(_matches(marking).label("marked")).where(RunRow.project_key == ctx.project_key)
    latest = (
        latest.where(RunRow.in_sight(), RunRow.in_unit(), *_period(marking))
        .order_by(col(RunRow.started_at).desc())
        .limit(RUNS_COUNTED)
    )
    marked = latest.subquery().c.marked
    found, seen = ctx.session.exec(select(func.count().filter(marked), func.count(marked))).one()
    return Covered(found, seen == RUNS_COUNTED, unit_name(ctx))


def as_json(ctx: Context, exclusion: Exclusion) -> ExclusionReadout:
    fields = {name: value for name, value in vars(exclusion).items() if name != "marking"}
    covered = count_runs(ctx, exclusion.marking)
    counts = {"runs": covered.runs, "capped": covered.capped}
    return cast(ExclusionReadout, fields | exclusion.marking.model_dump() | counts)


def mark(ctx: Context, marking: Marking, reason: str) -> Exclusion:
    """Exclude the runs that match the marking. Marking the same runs twice keeps the first."""
    reason, standing = checked_reason(ctx, reason), active(ctx)
    if same := next((one for one in standing if one.marking == marking), None):
        return same
    if len(standing) >= MOST_ACTIVE:
        raise TooLargeError(f"A project can have {MOST_ACTIVE} exclusions at a time. Lift or merge some.")
    row = ExclusionRow(
        project_key=ctx.project_key,
        kind=marking.kind,
        since=marking.since,
        until=marking.until,
        filters=marking.filters,
        reason=reason,
        marked_by=ctx.actor,
    )
    ctx.session.add(row)
    ctx.session.flush()
    # The history outlives a request to forget a customer, so it names none.
    summary = f"Left out {marking.describe(name_user=False, unit=unit_name(ctx))} ({marking.kind})"
    history.record(ctx, "exclusion", str(row.key), "marked", summary, reason=reason)
    return _read(row)


def lift(ctx: Context, exclusion_id: int, reason: str) -> None:
    """Lift an exclusion, so that its runs count again. What was decided in the meantime stands."""
    reason = checked_reason(ctx, reason)
    row = own_row(ctx, ExclusionRow, exclusion_id, "exclusion")
    if row.lifted_at:
        raise ConflictError(f"Exclusion {exclusion_id} is already lifted.")
    row.lifted_at = now()
    summary = f"Counted {_read(row).marking.describe(name_user=False, unit=unit_name(ctx))} again"
    history.record(ctx, "exclusion", str(row.key), "lifted", summary, reason=reason)


def forget_user(ctx: Context, user: str, replacement: str) -> None:
    """Replace the user's name in exclusions, and lift those.

    Erased runs name no user, so an exclusion of theirs has nothing left to match.
    """
    for row in ctx.session.exec(select(ExclusionRow).where(ExclusionRow.project_key == ctx.project_key)):
        if row.filters.get("user") == user:
            row.filters, row.lifted_at = row.filters | {"user": replacement}, row.lifted_at or now()


def _active_rows(ctx: Context) -> Iterable[ExclusionRow]:
    query = select(ExclusionRow).where(ExclusionRow.project_key == ctx.project_key)
    return ctx.session.exec(
        query.where(col(ExclusionRow.lifted_at).is_(None)).order_by(col(ExclusionRow.key).desc())
    )


def _read(row: ExclusionRow) -> Exclusion:
    marking = Marking.model_validate({"kind": row.kind, "since": row.since, "until": row.until} | row.filters)
    return Exclusion(row.key, marking, row.reason, row.marked_by, row.marked_at)


def _matches(marking: Marking) -> ColumnElement[bool]:
    equal = (func.coalesce(getattr(RunRow, name), "") == value for name, value in marking.filters.items())
    return and_(*_period(marking), *equal)


def _period(marking: Marking) -> list[ColumnElement[bool]]:
    began = col(RunRow.started_at)
    since = [began >= marking.since] if marking.since else []
    return since + ([began < marking.until] if marking.until else [])
