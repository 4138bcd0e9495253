"""Groups of like failures, what was mined from them, and pairs of experiences to settle."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field, time_field


class FailureGroupRow(SQLModel, table=True):
    """A group of like failures.

    It outlives its runs' place in the window, so that a reviewer's cause is kept.
    """

    __tablename__ = "failure_groups"
    __table_args__ = (Index("failure_groups_by_size", "project_key", "runs"),)

    key: int = key_field()
    project_key: int = project_field()
    tenant: str | None = None
    task_type: str | None = None
    signature: str  # A fingerprint of how its runs failed.
    title: str = ""
    fault: str
    runs: int = 0
    answer: str = ""  # The category that its corrections agree on.
    cause: str = ""
    cause_status: str = "suggested"
    cause_by: str | None = None
    # How many runs it had at its last reflection. 0 asks for another.
    reflected_runs: int = 0
    error: str = ""


class GroupRunRow(SQLModel, table=True):
    __tablename__ = "failure_group_runs"

    group_key: int = Field(foreign_key="failure_groups.key", primary_key=True)
    run_key: int = Field(primary_key=True)
    started_at: datetime = now_field()
    left_out: str = ""  # Why it does not count, if it does not.


class FindingRow(SQLModel, table=True):
    """One piece of advice from a reflection, and what became of it."""

    __tablename__ = "findings"
    __table_args__ = (
        UniqueConstraint("group_key", "digest"),
        Index("findings_by_fate", "project_key", "fate", "key"),
        Index("findings_by_proposal", "project_key", "proposal_id"),
    )

    key: int = key_field()
    project_key: int = project_field()
    group_key: int = Field(foreign_key="failure_groups.key")
    digest: str
    at: datetime = now_field()
    content: dict[str, Any] = json_field()
    evidence: list[dict[str, Any]] = json_field(list)
    fate: str
    reason: str = ""
    detail: str = ""
    proposal_id: str | None = None


class MiningRow(SQLModel, table=True):
    """What the project's last pass looked at."""

    __tablename__ = "mining"

    project_key: int = project_field(primary_key=True)
    at: datetime = now_field()
    digest: str = ""
    counts: dict[str, Any] = json_field()


class PairRow(SQLModel, table=True):
    """Two revisions that contradict or repeat each other. The older comes first."""

    __tablename__ = "experience_pairs"
    __table_args__ = (
        UniqueConstraint("first_key", "second_key"),
        Index("experience_pairs_open", "project_key", "settled_at"),
    )

    key: int = key_field()
    project_key: int = project_field()
    first_key: int = Field(foreign_key="revisions.key")
    second_key: int = Field(foreign_key="revisions.key")
    kind: str
    why: str
    found_at: datetime | None = time_field()
    settled_at: datetime | None = time_field()
