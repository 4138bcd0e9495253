"""The record of what each call was given, and under which version."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlmodel import col, select

from core.base.errors import NotFoundError
from core.base.workspace import Context
from core.guidance.assignment import Assignment
from core.proposals.store import load_revisions
from db.bulk import insert_rows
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


def record(
    ctx: Context, assignment: Assignment, turn: Turn | None, given: list[int], *, details: Details
) -> str:
    call_id = uuid.uuid4().hex
    row = {"id": call_id, "at": now()}
    row |= vars(assignment) | vars(turn or Turn()) | vars(details)
    insert_rows(ctx.session, GuidanceRow, [row | {"project_key": ctx.project_key, "given": given}])
    return call_id


def get_call(ctx: Context, call_id: str) -> Call:
    query = select(GuidanceRow).where(GuidanceRow.project_key == ctx.project_key, GuidanceRow.id == call_id)
    row = ctx.session.exec(query).first()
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


def _call_in_trial(ctx: Context, call_id: str) -> Call:
    row = ctx.session.get(TrialGuidanceRow, call_id)
    if row is None or row.project_key != ctx.project_key:
        raise NotFoundError(f"This project gave no guidance with the id {call_id}.")
    revisions = load_revisions(ctx, row.given)
    given, kept = (
        [Given(revisions[key].id, revisions[key].number) for key in keys] for keys in (row.given, row.kept)
    )
    return Call(row.id, row.at, None, row.conversation_id, given, [], kept=kept)


def usage(ctx: Context, revision_keys: Iterable[int]) -> Usage:
    keys = set(revision_keys)
    query = select(GuidanceRow.given).where(GuidanceRow.project_key == ctx.project_key)
    calls = ctx.session.exec(query.order_by(col(GuidanceRow.key).desc()).limit(USAGE_WINDOW)).all()
    return Usage(sum(not keys.isdisjoint(given) for given in calls), len(calls))
