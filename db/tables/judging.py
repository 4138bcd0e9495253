"""Judge versions, drafts of better ones, and batch jobs."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel

from db.columns import json_field, key_field, now_field, project_field


class JudgeRow(SQLModel, table=True):
    """What a judge version was made of, written no later than its first score. Never changed."""

    __tablename__ = "judges"

    project_key: int = project_field(primary_key=True)
    name: str = Field(primary_key=True)
    rubric_key: int = Field(foreign_key="rubrics.key")
    recipe: dict[str, Any] = json_field()
    created_at: datetime = now_field()


class JudgeDraftRow(SQLModel, table=True):
    __tablename__ = "judge_drafts"

    key: int = key_field()
    project_key: int = project_field()
    rubric: str
    dimension: str
    kind: str
    base: str  # The judge version that it would replace.
    status: str = "open"
    # Run ids: the whole side of the split that it is trained on, and the cases that the model is shown.
    shaping: list[str] = json_field(list)
    shown: list[str] = json_field(list)
    revision: dict[str, Any] = json_field()  # Empty until a model has written it.
    created_at: datetime = now_field()
    created_by: str


class HeldOutRow(SQLModel, table=True):
    """A held-out run that checks a draft, with people's score and both judges'.

    A draft's score stays here, apart from the scores, so that it can drive nothing.
    """

    __tablename__ = "judge_draft_checks"

    draft_key: int = Field(foreign_key="judge_drafts.key", primary_key=True)
    run_key: int = Field(primary_key=True)
    weight: float
    human: float
    old: float
    new: float | None = None


class SettlingRow(SQLModel, table=True):
    """A run in the judge's share, which waits until no more steps arrive."""

    __tablename__ = "settling_runs"

    project_key: int = project_field(primary_key=True)
    run_key: int = Field(primary_key=True)
    step_count: int
    since: datetime = now_field()


class JobRow(SQLModel, table=True):
    __tablename__ = "jobs"
    __table_args__ = (Index("jobs_by_project", "project_key", "key"), {"sqlite_autoincrement": True})

    key: int = key_field()
    project_key: int = project_field()
    kind: str
    title: str
    arguments: dict[str, Any] = json_field()
    automatic: bool = False
    status: str = Field(default="queued", index=True)
    workflow_id: str  # A new one each time the job is taken up again.
    total: int
    done: int = 0
    failed: int = 0
    failures_in_a_row: int = 0
    error_kind: str = ""
    error: str = ""
    created_at: datetime = now_field()
    created_by: str
    changed_at: datetime = now_field()


class JobItemRow(SQLModel, table=True):
    """Runs that a job has yet to work on, or failed on. Finished items are deleted."""

    __tablename__ = "job_items"
    __table_args__ = (Index("job_items_by_job", "job_key", "error_kind", "key"),)

    key: int = key_field()
    job_key: int = Field(foreign_key="jobs.key")
    run_keys: list[int] = json_field(list)
    error_kind: str = ""
    error: str = ""
