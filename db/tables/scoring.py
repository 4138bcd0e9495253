"""Scores, the observations derived from them, and the scales and rubrics that describe them."""

from datetime import datetime
from typing import Any

from sqlalchemy import text
from sqlmodel import Field, Index, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field, time_field

AHEAD_OF_RUN = 0
_IMPORTED = text("import_key IS NOT NULL")


class ScoreRow(SQLModel, table=True):
    """One score. Append-only. It names its run by id, since a score may arrive first."""

    __tablename__ = "scores"
    __table_args__ = (
        Index("scores_by_run", "project_key", "filed_under", "run_id"),
        Index("scores_by_source", "project_key", "source", "dimension"),
        Index("scores_by_import", "import_key", "key", sqlite_where=_IMPORTED, postgresql_where=_IMPORTED),
    )

    key: int = key_field()
    project_key: int = project_field()
    # Unique among its run's scores, which writers check while they hold the project's lock.
    id: str
    run_id: str
    # Set if it scores a whole conversation. `run_id` is then the id of that conversation's row.
    conversation_id: str | None = None
    # Its run's key, if the run was stored first. Only `core.scoring.lookup` reads it.
    filed_under: int = Field(default=AHEAD_OF_RUN, sa_column_kwargs={"server_default": "0"})
    step: str | None = None
    dimension: str
    source: str
    rater: str = ""
    value: float
    reason: str | None = None
    at: datetime = now_field()
    channel: str
    audit_key: int | None = Field(default=None, foreign_key="audits.key")
    blind: bool | None = None
    adjudication: bool = False
    # Not a score: it takes back the rater's earlier one, whose value it repeats.
    withdrawal: bool = False
    rubric: str | None = None
    model: str | None = None
    import_key: int | None = None  # The import that stored it, with which it can be taken back.


class SeriesRow(SQLModel, table=True):
    """One dimension as one source sees it, in one unit. Each judge version is a series of its own."""

    __tablename__ = "series"
    __table_args__ = (
        UniqueConstraint("project_key", "dimension", "source", "judge", "unit", name="series_by_name"),
    )

    key: int = key_field()
    project_key: int = project_field()
    dimension: str
    source: str
    judge: str = ""
    unit: str = Field(default="run", sa_column_kwargs={"server_default": "run"})


class ObservationRow(SQLModel, table=True):
    """The value that counts for a stored run in a series. Derived from the scores, to keep figures quick."""

    __tablename__ = "observations"
    __table_args__ = (
        Index("observations_by_time", "series_key", "started_at", "value"),
        {"sqlite_with_rowid": False},
    )

    run_key: int = Field(primary_key=True)
    series_key: int = Field(primary_key=True)
    value: float
    started_at: datetime = now_field()


class DimensionRow(SQLModel, table=True):
    __tablename__ = "dimensions"
    __table_args__ = (UniqueConstraint("project_key", "name"),)

    key: int = key_field()
    project_key: int = project_field()
    name: str
    # Of the values that the scale was guessed from. They stop changing once it is established.
    lowest_seen: float | None = None
    highest_seen: float | None = None
    only_whole_seen: bool = True
    # Empty while the scale is taken from the values.
    declared: dict[str, Any] = json_field()
    declared_by_rubric: str | None = None
    guess: dict[str, Any] = json_field()  # As `core.scoring.guessing.Guess` has it.
    # How many scores lie off the scale, and how many of those a person has looked at.
    off_scale: int = 0
    off_scale_checked: int = 0


class RubricRow(SQLModel, table=True):
    """One version of a rubric. Its content never changes."""

    __tablename__ = "rubrics"
    __table_args__ = (UniqueConstraint("project_key", "name", "version"),)

    key: int = key_field()
    project_key: int = project_field()
    name: str
    version: int
    content: dict[str, Any] = json_field()
    created_at: datetime = now_field()
    created_by: str
    retired_at: datetime | None = time_field()
