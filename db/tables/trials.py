"""Case sets, trials, and each arm's attempt at each case."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field, time_field


class CaseSetRow(SQLModel, table=True):
    """One version of a set. Its cases never change."""

    __tablename__ = "case_sets"
    __table_args__ = (UniqueConstraint("project_key", "name", "version"),)

    key: int = key_field()
    project_key: int = project_field()
    name: str
    version: int
    sealed: bool = False
    digest: str
    parts: dict[str, Any] = json_field()  # How many cases each has.
    with_expected: int = 0
    # How its cases repeat each other, as `core.trials.repeats.Repeats` has it.
    repeats: dict[str, Any] = json_field()
    # The trials that these cases have been through, in this version or in earlier ones that it mostly keeps.
    uses: int = 0
    created_at: datetime = now_field()
    created_by: str
    reviewed_at: datetime = now_field()


class CaseRow(SQLModel, table=True):
    __tablename__ = "cases"

    key: int = key_field()
    set_key: int = Field(foreign_key="case_sets.key", index=True)
    content: dict[str, Any] = json_field()
    # Copied out of the content, so that `forget` finds them.
    run_id: str | None = Field(default=None, index=True)
    user: str | None = Field(default=None, index=True)
    erased: bool = False


class TrialRow(SQLModel, table=True):
    __tablename__ = "trials"
    __table_args__ = (Index("trials_by_project", "project_key", "key"),)

    key: int = key_field()
    project_key: int = project_field()
    title: str
    set_key: int = Field(foreign_key="case_sets.key")
    design: dict[str, Any] = json_field()
    state: str = "open"
    result: dict[str, Any] = json_field()  # Written once, when it is concluded.
    opened_at: datetime = now_field()
    opened_by: str
    closed_at: datetime | None = time_field()


class TrialArmRow(SQLModel, table=True):
    """A frozen snapshot, like a version that only one trial is served."""

    __tablename__ = "trial_arms"

    trial_key: int = Field(foreign_key="trials.key", primary_key=True)
    arm: str = Field(primary_key=True)
    policy: dict[str, Any] = json_field()
    weights: dict[str, Any] = json_field()  # By revision key.


class TrialRevisionRow(SQLModel, table=True):
    """A revision that the trial's verdict is about."""

    __tablename__ = "trial_revisions"

    revision_key: int = Field(foreign_key="revisions.key", primary_key=True)
    trial_key: int = Field(foreign_key="trials.key", primary_key=True)


class AttemptRow(SQLModel, table=True):
    """One run of one arm on one case. It is made when the trial opens, and filled once."""

    __tablename__ = "trial_attempts"
    __table_args__ = (Index("trial_attempts_by_state", "trial_key", "state", "key"),)

    key: int = key_field()
    trial_key: int = Field(foreign_key="trials.key")
    case_key: int = Field(foreign_key="cases.key", index=True)
    arm: str
    part: str
    repetition: int = 0
    run_id: str  # Random, so that it tells a blind reviewer nothing.
    state: str = "waiting"  # Then "unscored", and at last "scored" or "inconclusive".
    value: float | None = None
    scored_by: str | None = None
    why_inconclusive: str | None = None
    facts: dict[str, Any] = json_field()


class TrialGuidanceRow(SQLModel, table=True):
    """A guidance call in a trial, kept apart from the log of live calls so that no live figure counts it."""

    __tablename__ = "trial_guidance"
    __table_args__ = (Index("trial_guidance_by_conversation", "trial_key", "conversation_id"),)

    id: str = Field(primary_key=True)
    project_key: int = project_field()
    trial_key: int = Field(foreign_key="trials.key")
    arm: str
    at: datetime = now_field()
    given: list[int] = json_field(list)
    left_out: dict[str, Any] = json_field()  # Why a revision on trial was not given, by its key.
    # As in the log of live calls.
    conversation_id: str | None = None
    tenant: str | None = None
    kept: list[int] = json_field(list)
    lasting: list[int] = json_field(list)
