"""The record of what each call was given, which also keeps a conversation on one version."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam
from sqlmodel import col, or_, select

from core.base.errors import NotFoundError
from core.base.workspace import Context
from core.proposals.store import load_revisions
from db.bulk import insert_rows
from db.columns import now
from db.tables.guidance import GuidanceRow
from db.tables.policies import SwitchRow, VersionRow

USAGE_WINDOW = 10_000
_LAST_IN_CONVERSATION = (
    select(GuidanceRow.version_key)
    .where(
        GuidanceRow.project_key == bindparam("project"),
        GuidanceRow.conversation_id == bindparam("conversation"),
    )
    .order_by(col(GuidanceRow.key).desc())
    .limit(1)
)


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


@dataclass(frozen=True)
class Usage:
    """How many of the project's latest calls were given one of the revisions."""

    given: int
    calls: int


def record(ctx: Context, version_key: int | None, conversation_id: str | None, given: list[int]) -> str:
    call_id = uuid.uuid4().hex
    row = {"id": call_id, "at": now(), "version_key": version_key, "conversation_id": conversation_id}
    insert_rows(ctx.session, GuidanceRow, [row | {"project_key": ctx.project_key, "given": given}])
    return call_id


def get_call(ctx: Context, call_id: str) -> Call:
    query = select(GuidanceRow).where(GuidanceRow.project_key == ctx.project_key, GuidanceRow.id == call_id)
    row = ctx.session.exec(query).first()
    if row is None:
        raise NotFoundError(f"This project gave no guidance with the id {call_id}.")
    label = ctx.session.get_one(VersionRow, row.version_key).label if row.version_key else None
    revisions = load_revisions(ctx, row.given)
    given = [Given(revisions[key].id, revisions[key].number) for key in row.given]
    return Call(row.id, row.at, label, row.conversation_id, given)


def usage(ctx: Context, revision_keys: Iterable[int]) -> Usage:
    keys = set(revision_keys)
    query = select(GuidanceRow.given).where(GuidanceRow.project_key == ctx.project_key)
    calls = ctx.session.exec(query.order_by(col(GuidanceRow.key).desc()).limit(USAGE_WINDOW)).all()
    return Usage(sum(not keys.isdisjoint(given) for given in calls), len(calls))


def version_of_conversation(ctx: Context, conversation_id: str, live: int) -> int:
    """The one that it began on, as long as that still stands."""
    parameters = {"project": ctx.project_key, "conversation": conversation_id}
    begun: int | None = ctx.session.connection().scalar(_LAST_IN_CONVERSATION, parameters)
    return begun if begun and begun != live and _stands(ctx, begun, live) else live


def _stands(ctx: Context, version_key: int, live: int) -> bool:
    """A rollback takes back the version that it leaves, and also those that it jumps over."""
    mentions = select(SwitchRow.rolled_back_key).where(
        SwitchRow.project_key == ctx.project_key,
        or_(SwitchRow.version_key == version_key, SwitchRow.rolled_back_key == version_key),
    )
    if ctx.session.exec(mentions.order_by(col(SwitchRow.key).desc()).limit(1)).first() == version_key:
        return False
    later = select(VersionRow.key, VersionRow.parent_key).where(
        VersionRow.project_key == ctx.project_key, VersionRow.key > version_key
    )
    parents = dict(ctx.session.exec(later).all())
    ancestor: int | None = live
    while ancestor in parents:
        ancestor = parents[ancestor]
    return ancestor == version_key
