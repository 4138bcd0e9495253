"""The record of what each call was given, and under which version."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from types import SimpleNamespace
from typing import Any

from sqlmodel import SQLModel, select

from core.base.errors import NotFoundError
from core.base.postponing import write_soon
from core.base.storage import reported
from core.base.workspace import Access, Context
from core.guidance.assignment import Assignment
from core.proposals.store import load_revisions
from db.bulk import insert_rows, table_of
from db.columns import now
from db.tables.guidance import GuidanceRow
from db.tables.policies import VersionRow
from db.tables.trials import TrialGuidanceRow

USAGE_WINDOW = 10_000


@dataclass(frozen=True)
class Given:
    id: str
    revision: int


@dataclass(frozen=True)
class Call:
    id: str
    at: datetime
    version: str | None
    conversation_id: str | None
    given: list[Given]
    withheld: list[Given]
    assigned: bool = False  # Whether a rollout chose the version.
    kept: list[Given] = field(default_factory=list)  # Of those given, the ones from earlier turns.


@dataclass(frozen=True)
class Details:
    """What measuring an effect, or explaining a miss, needs to know of a call."""

    stage: str | None
    withheld: list[int]
    withheld_share: float
    draw_unit: str
    cases: list[int]
    user_digest: str | None = None


@dataclass(frozen=True)
class Turn:
    """A call's place in its conversation: what it `kept` from earlier ones, and what is `lasting` now."""

    conversation_id: str | None = None
    tenant: str = ""
    kept: Sequence[int] = ()
    lasting: Sequence[int] = ()


@dataclass(frozen=True)
class Usage:
    """How many of the project's latest calls were given one of the revisions."""

    given: int
    calls: int


def row_for(
    project_key: int, assignment: Assignment, turn: Turn, given: list[int], details: Details
) -> dict[str, Any]:
    own = {"id": uuid.uuid4().hex, "at": now(), "project_key": project_key, "given": given}
    return own | vars(assignment) | vars(turn) | vars(details)


def append(access: Access, model: type[SQLModel], row: dict[str, Any]) -> None:
    """Log a call durably, without waiting for any writer."""
    if row["project_key"]:
        with reported():
            access.workspace.database.append(table_of(model), row)
    else:  # Creating a project takes a write. The call was given nothing, so nothing rests on its row.
        write_soon(
            access, lambda ctx: insert_rows(ctx.session, model, [row | {"project_key": ctx.project_key}])
        )


def just_logged(ctx: Context, model: type[SQLModel], conversation_id: str | None = None) -> list[Any]:
    """The project's calls that this transaction may not find in their table yet, newest first."""
    rows = ctx.workspace.database.appended(table_of(model), conversation_id)
    return [SimpleNamespace(**row) for row in rows if row["project_key"] == ctx.project_key]


def newest_first(just: Iterable[Any], stored: Iterable[Any], count: int) -> list[Any]:
    return [*{call.id: call for call in (*just, *stored)}.values()][:count]


def latest_calls(ctx: Context, count: int) -> list[GuidanceRow]:
    """The project's latest calls, newest first, with the columns that say what was served."""
    calls = table_of(GuidanceRow).c
    query = select(*calls["id", "at", "version_key", "given", "withheld", "kept", "cases"])
    query = query.where(calls.project_key == ctx.project_key).order_by(calls.key.desc()).limit(count)
    return newest_first(just_logged(ctx, GuidanceRow), ctx.session.exec(query), count)


def get_call(ctx: Context, call_id: str) -> Call:
    query = select(GuidanceRow).where(GuidanceRow.project_key == ctx.project_key, GuidanceRow.id == call_id)
    row = ctx.session.exec(query).first() or _just_logged_as(ctx, GuidanceRow, call_id)
    if row is None:
        return _call_in_trial(ctx, call_id)
    label = ctx.session.get_one(VersionRow, row.version_key).label if row.version_key else None
    revisions = load_revisions(ctx, [*row.given, *row.withheld])
    given, withheld, kept = (
        [Given(revisions[key].id, revisions[key].number) for key in keys]
        for keys in (row.given, row.withheld, row.kept)
    )
    return Call(
        row.id, row.at, label, row.conversation_id, given, withheld, row.rollout_stage_key is not None, kept
    )


def _just_logged_as(ctx: Context, model: type[SQLModel], call_id: str) -> Any:
    return next((call for call in just_logged(ctx, model) if call.id == call_id), None)


def _call_in_trial(ctx: Context, call_id: str) -> Call:
    row = ctx.session.get(TrialGuidanceRow, call_id) or _just_logged_as(ctx, TrialGuidanceRow, call_id)
    if row is None or row.project_key != ctx.project_key:
        raise NotFoundError(f"This project gave no guidance with the id {call_id}.")
    revisions = load_revisions(ctx, row.given)
    given, kept = (
        [Given(revisions[key].id, revisions[key].number) for key in keys] for keys in (row.given, row.kept)
    )
    return Call(row.id, row.at, None, row.conversation_id, given, [], kept=kept)


def usage(ctx: Context, revision_keys: Iterable[int]) -> Usage:
    keys, calls = set(revision_keys), latest_calls(ctx, USAGE_WINDOW)
    return Usage(sum(not keys.isdisjoint(call.given) for call in calls), len(calls))
