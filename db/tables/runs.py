"""Runs: a narrow row to filter by, the whole record beside it, and tags derived from it."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, false, text
from sqlmodel import Field, Index, SQLModel, col

from db.columns import json_field, key_field, now_field, project_field, time_field

_OF_A_TRIAL = text("origin = 'trial'")
_BACKGROUND = text("set_aside IS NOT NULL")
_UNJOINED = text("unjoined_since IS NOT NULL")


def _facet(column: str, *within: str) -> Index:
    """A partial index of runs by one facet.

    Most runs leave most facets empty, and those stay out of the index.
    """
    present = text(f'"{column}" IS NOT NULL')
    return Index(
        f"runs_by_{column}",
        "project_key",
        *within,
        column,
        "started_at",
        sqlite_where=present,
        postgresql_where=present,
    )


class RunRow(SQLModel, table=True):
    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_id", "project_key", "id", unique=True),
        Index("runs_by_time", "project_key", "started_at"),
        Index(
            "runs_of_trials",
            *("project_key", "guidance_id"),
            sqlite_where=_OF_A_TRIAL,
            postgresql_where=_OF_A_TRIAL,
        ),
        Index(
            "runs_in_background",
            *("project_key", "set_aside", "started_at"),
            sqlite_where=_BACKGROUND,
            postgresql_where=_BACKGROUND,
        ),
        Index(
            "runs_to_join",
            *("project_key", "conversation_id", "unjoined_since"),
            sqlite_where=_UNJOINED,
            postgresql_where=_UNJOINED,
        ),
        *map(_facet, ["version", "task_type", "conversation_id"]),
        _facet("task_id", "cohort"),
        _facet("user", "cohort"),
    )

    key: int = key_field()
    project_key: int = project_field()
    id: str
    # Rises with the key. Leading an index, it keeps new entries on a few pages, however many runs are stored.
    cohort: int = Field(default=0, sa_column_kwargs={"server_default": "0"})
    # Of the run as it was last sent, before redaction. Empty for a run that is made of spans.
    digest: str | None = None
    origin: str
    task: str  # Only its opening, for lists.
    task_id: str | None = None
    # Of the whole text, where there is no task id: runs of the same task can then be paired.
    task_digest: int | None = Field(default=None, sa_type=BigInteger)
    task_type: str | None = None
    features: dict[str, Any] = json_field()
    tenant: str | None = None
    user: str | None = None
    conversation_id: str | None = None
    version: str | None = None
    model: str | None = None
    # Its first guidance call. Empty if it ever fell back on the SDK's last known prompt.
    guidance_id: str | None = None
    # When the run arrived, if it did not say.
    started_at: datetime = now_field()
    duration_s: float | None = None
    cost_usd: float | None = None
    cost_is_estimate: bool = Field(default=False, sa_column_kwargs={"server_default": false()})
    # For a background trace, such as a health check: whether it is left out. Empty for any other run.
    set_aside: bool | None = None
    # Set if the row is no run, but a whole conversation that was joined from this many runs.
    # It is 0, and the row counts nowhere, once late spans have moved them all elsewhere.
    turns: int | None = None
    # It is a turn in a project that counts conversations, or a conversation in one that counts runs.
    other_unit: bool = Field(default=False, sa_column_kwargs={"server_default": false()})
    # When the turn ended, as long as its conversation's row does not hold it as it now is.
    unjoined_since: datetime | None = time_field()
    erased: bool = False
    # Retention has dropped what its steps said.
    trimmed: bool = False
    crashed: bool = False
    answer_length: int = 0
    step_count: int = 0
    slowest_step_s: float | None = None
    tool_calls: int = 0
    tool_errors: int = 0
    # For each tool, how many calls worked and how many failed in each way.
    tool_use: dict[str, Any] = json_field()
    reflections: int = 0
    recoveries: int = 0

    @classmethod
    def whole(cls) -> ColumnElement[bool]:
        """The condition for runs whose steps can still be read."""
        return ~col(cls.erased) & ~col(cls.trimmed)

    @classmethod
    def in_sight(cls) -> ColumnElement[bool]:
        """The condition that leaves out the background traces that are set aside."""
        return col(cls.set_aside).is_not(True)

    @classmethod
    def sent(cls) -> ColumnElement[bool]:
        """The condition that leaves out the conversations that were joined from runs."""
        return col(cls.turns).is_(None)

    @classmethod
    def in_unit(cls) -> ColumnElement[bool]:
        """The condition for rows of the unit that the project counts. A run in no conversation is of both."""
        return ~col(cls.other_unit)

    @classmethod
    def counted(cls) -> ColumnElement[bool]:
        """The condition for what audits and figures are about: in the unit, no trial's, and not set aside."""
        return (col(cls.origin) != "trial") & cls.in_sight() & cls.in_unit()

    @property
    def is_whole(self) -> bool:
        return not (self.erased or self.trimmed)

    @property
    def shown_id(self) -> str:
        """The id that a person knows: a joined conversation's own, unless it was forgotten."""
        return (self.turns is not None and self.conversation_id) or self.id


class RunBodyRow(SQLModel, table=True):
    __tablename__ = "run_bodies"

    run_key: int = Field(foreign_key="runs.key", primary_key=True)
    body: bytes  # The run format, compressed with Zstandard.


class RunTagRow(SQLModel, table=True):
    """A tool that a run called, or a signal found in it."""

    __tablename__ = "run_tags"
    __table_args__ = ({"sqlite_with_rowid": False},)

    project_key: int = Field(primary_key=True)
    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    run_key: int = Field(primary_key=True)


class OpenTraceRow(SQLModel, table=True):
    """A long trace whose spans are still coming. New ones wait in `trace_spans`, so each is written once."""

    __tablename__ = "open_traces"
    __table_args__ = (Index("open_traces_by_id", "project_key", "run_id", unique=True),)

    run_key: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    project_key: int = project_field()
    run_id: str
    # What its spans have said of the run so far, as `core.runs.open_traces` names it.
    said: list[str] = json_field(list)
    steps: int
    waiting: int = 0
    extended_at: datetime = now_field()


class TraceSpanRow(SQLModel, table=True):
    """A span of an open trace. Its fingerprint tells whether one that is sent again is the same."""

    __tablename__ = "trace_spans"

    run_key: int = Field(primary_key=True)
    id: str = Field(primary_key=True)
    digest: str
    body: bytes | None = None  # Compressed, unless the run's own body holds the span already.


class LastArrivalRow(SQLModel, table=True):
    """When a project's runs or scores last changed. Keys cannot tell, as projects commit in any order."""

    __tablename__ = "last_arrivals"

    project_key: int = project_field(primary_key=True)
    at: datetime = now_field()
    # When an import last took stored runs or scores away, or changed their labels.
    rewritten_at: datetime | None = time_field()
    # The largest key of a deleted run. Audits, rollouts and cursors need every later run to lie past it.
    last_removed_key: int = Field(default=0, sa_column_kwargs={"server_default": "0"})


class CursorRow(SQLModel, table=True):
    """The last run that some periodic work has looked at."""

    __tablename__ = "cursors"

    project_key: int = project_field(primary_key=True)
    purpose: str = Field(primary_key=True)
    run_key: int
