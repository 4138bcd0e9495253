"""What a project counts: runs, or whole conversations.

An ended conversation is one more row among the runs, so whatever reads, scores or samples a run can do
the same with it. `core.intake.conversations` makes these rows.
"""

import re
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ColumnElement
from sqlmodel import col

from core.base.sections import Section
from core.base.text import digest
from core.base.workspace import Context
from db.tables.base import SettingRow
from db.tables.runs import RunRow

Unit = Literal["run", "conversation"]

MOST_QUIET_MINUTES = 7 * 24 * 60
_JOINED_ID = re.compile(r"conversation:[0-9a-f]{20}")


class Counting(Section):
    section = "counting"

    unit: Unit = "run"
    # A conversation has ended once it has had no turn for this long.
    quiet_minutes: Annotated[int, Field(ge=1, le=MOST_QUIET_MINUTES)] = 30


def unit_name(ctx: Context) -> Unit:
    """The project's unit, which is also the noun for what its figures count."""
    return Counting.load(ctx).unit


def of_unit(unit: Unit) -> ColumnElement[bool]:
    """The condition on `RunRow` for one unit's rows. Conversations include the runs that count alone."""
    return RunRow.sent() if unit == "run" else RunRow.in_unit() | (col(RunRow.turns) > 0)


def has_joined(ctx: Context) -> bool:
    """Whether the project may hold rows of both units, which it cannot before this is first set."""
    return ctx.session.get(SettingRow, (ctx.project_key, Counting.section)) is not None


def joined_id(conversation_id: str) -> str:
    """The id of a conversation's row.

    It is a fingerprint, since ids outlive `forget`, and a conversation's own may name the customer.
    """
    return f"conversation:{digest(['conversation', conversation_id])}"


def is_joined_id(run_id: str | None) -> bool:
    return bool(run_id and _JOINED_ID.fullmatch(run_id))


def unit_of(run_id: str | None) -> Unit:
    return "conversation" if is_joined_id(run_id) else "run"


def named(run_id: str) -> str:
    """A row in a sentence: "run r-17", or a conversation's id, which says what it is."""
    return run_id if is_joined_id(run_id) else f"run {run_id}"
