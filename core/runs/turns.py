"""Which runs are the turns of which joined conversation."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, and_
from sqlalchemy.orm import aliased
from sqlmodel import col, select

from core.base.workspace import Context
from core.runs.units import is_joined_id, unit_name
from db.bulk import chunks
from db.tables.runs import RunRow

_TURN, _WHOLE = aliased(RunRow), aliased(RunRow)


def tenant_of(rows: Iterable[RunRow]) -> str | None:
    """Whose conversation it is, given the rows with its id. The runs that name no tenant are theirs too."""
    in_order = sorted(rows, key=lambda row: (row.turns is None, row.started_at, row.key))
    return next((row.tenant for row in in_order if row.tenant), None)


def turn_ids(ctx: Context, run_ids: Iterable[str]) -> dict[str, str]:
    """The turns of those of these rows that are conversations: each turn's id, with its conversation's."""
    return {
        turn: whole
        for ids in chunks(filter(is_joined_id, run_ids))
        for turn, whole, _ in _pairs(ctx, col(_WHOLE.id).in_(ids))
    }


def conversations_of(ctx: Context, run_ids: Iterable[str]) -> dict[str, tuple[str, int]]:
    """For each of these runs that counts as part of a conversation, the id and key of that one's row."""
    if unit_name(ctx) != "conversation":
        return {}
    return {
        turn: (whole, key)
        for ids in chunks(run_ids)
        for turn, whole, key in _pairs(ctx, and_(col(_TURN.id).in_(ids), col(_TURN.other_unit)))
    }


def _pairs(ctx: Context, which: ColumnElement[bool]) -> Iterable[tuple[str, str, int]]:
    query = select(_TURN.id, _WHOLE.id, _WHOLE.key).where(
        _TURN.project_key == ctx.project_key,
        _WHOLE.project_key == ctx.project_key,
        _TURN.conversation_id == _WHOLE.conversation_id,
        col(_WHOLE.turns).is_not(None),
        col(_TURN.turns).is_(None),
        _TURN.origin != "trial",
        col(_TURN.tenant).is_(None) | (col(_TURN.tenant) == _WHOLE.tenant),
    )
    return ctx.session.exec(query.where(which)).all()
