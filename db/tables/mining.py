"""Post-mortems, their causes, the remedies that were mined and tried, and pairs of experiences to settle."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field, time_field


class PostMortemRow(SQLModel, table=True):
    """What a model said of one failed run, and beside it what a person did."""

    __tablename__ = "post_mortems"
    __table_args__ = (Index("post_mortems_by_project", "project_key", "run_key"),)

    run_key: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    project_key: int = project_field()
    at: datetime = now_field()
    model: str
    reasoning: str
    step: str | None = None
    cause: str
    mistake: str  # The cause without the task's particulars.
    should_have: str
    fault: str
    cut: bool = False
    success_key: int | None = None  # The run that was shown beside it, which it may quote.
    led: bool = False  # A person had marked a step before the model read it.
    own_step: str | None = None
    own_cause: str = ""
    own_fault: str = ""
    reviewed_by: str | None = None


class FailureGroupRow(SQLModel, table=True):
    """A cause of failure. Without a model, it is only a group of failures that look alike.

    It outlives its runs' place in the window, so that it keeps its name and history.
    """

    __tablename__ = "failure_groups"
    __table_args__ = (Index("failure_groups_by_size", "project_key", "runs"),)

    key: int = key_field()
    project_key: int = project_field()
    tenant: str | None = None
    task_type: str | None = None
    signature: str  # A fingerprint of how its runs look, or "cause" if they were read.
    title: str = ""
    fault: str
    runs: int = 0
    answer: str = ""  # The category that its corrections agree on.
    cause: str = ""
    cause_status: str = "suggested"
    cause_by: str | None = None
    # How many runs it had when its remedy was last drafted. 0 asks for another.
    reflected_runs: int = 0
    error: str = ""
    # "open", "reopened", "ignored", "fixed" or "merged".
    state: str = "open"
    state_at: datetime | None = time_field()
    merged_into: int | None = None
    named_by: str | None = None  # Who renamed, merged or split it. No model changes it after that.


class GroupRunRow(SQLModel, table=True):
    __tablename__ = "failure_group_runs"

    group_key: int = Field(foreign_key="failure_groups.key", primary_key=True)
    run_key: int = Field(primary_key=True)
    started_at: datetime = now_field()
    left_out: str = ""  # Why it does not count, if it does not.
    placed_by: str = ""  # "model" or "person", and empty if only its looks put it here.
    basis: str = ""  # A fingerprint of the post-mortem that a model placed it by.
    current: bool = True  # It is among the latest failures.


class FindingRow(SQLModel, table=True):
    """One drafted remedy, and what became of it."""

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
    traffic: dict[str, Any] = json_field()


class RemedySetRow(SQLModel, table=True):
    """Remedies that are tried, pruned, revised and confirmed together."""

    __tablename__ = "remedy_sets"
    __table_args__ = (Index("remedy_sets_by_project", "project_key", "key"),)

    key: int = key_field()
    project_key: int = project_field()
    started_at: datetime = now_field()
    started_by: str
    stage: str
    plan: dict[str, Any] = json_field()
    progress: dict[str, Any] = json_field()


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
