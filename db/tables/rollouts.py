"""Rollouts with their stages, falls in the live version, and the traffic that verdicts leave out."""

from datetime import datetime
from typing import Any

from sqlalchemy import text
from sqlmodel import Field, Index, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field, time_field

_RUNNING = text("ended_at IS NULL")


class RolloutRow(SQLModel, table=True):
    """A version on trial against its parent."""

    __tablename__ = "rollouts"
    __table_args__ = (
        Index(
            "one_rollout_at_a_time",
            "project_key",
            unique=True,
            sqlite_where=_RUNNING,
            postgresql_where=_RUNNING,
        ),
    )

    key: int = key_field()
    project_key: int = project_field()
    version_key: int = Field(foreign_key="versions.key", unique=True)
    salt: str
    plan: dict[str, Any] = json_field()
    # Every run that it may count arrived after this one.
    after_run_key: int
    state: str = "running"
    ended_at: datetime | None = time_field()
    ended_by: str | None = None
    end_reason: str = ""
    # The latest analysis, so that a page need not read the runs. It stays as it was when the rollout ended.
    look: dict[str, Any] = json_field()


class StageRow(SQLModel, table=True):
    """A stretch of a rollout with one split. Append-only."""

    __tablename__ = "rollout_stages"

    key: int = key_field()
    rollout_key: int = Field(foreign_key="rollouts.key", index=True)
    share: float
    at: datetime = now_field()


class FallRow(SQLModel, table=True):
    """An alert that scores have stayed low for days."""

    __tablename__ = "falls"

    key: int = key_field()
    project_key: int = project_field()
    version: str | None = None
    since: datetime = now_field()
    headline: str
    detail: str
    cleared_at: datetime | None = time_field()


class ExclusionRow(SQLModel, table=True):
    """An incident or test traffic: the runs that match all of the given fields."""

    __tablename__ = "exclusions"

    key: int = key_field()
    project_key: int = project_field()
    kind: str
    since: datetime | None = time_field()
    until: datetime | None = time_field()
    filters: dict[str, Any] = json_field()
    reason: str
    marked_by: str
    marked_at: datetime = now_field()
    lifted_at: datetime | None = time_field()


class AnnouncementRow(SQLModel, table=True):
    """The webhook's outbox. A row commits with the decision that it announces."""

    __tablename__ = "announcements"
    __table_args__ = (UniqueConstraint("project_key", "id"), Index("announcements_due", "due_at"))

    key: int = key_field()
    project_key: int = project_field()
    id: str
    event: str
    summary: str
    detail: dict[str, Any] = json_field()
    at: datetime = now_field()
    attempts: int = 0
    due_at: datetime | None = time_field()  # Empty once it is delivered or given up.
    delivered_at: datetime | None = time_field()
    error: str = ""
