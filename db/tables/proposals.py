"""Proposals of every kind, their revisions and their evidence."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field, time_field


class ProposalRow(SQLModel, table=True):
    __tablename__ = "proposals"
    __table_args__ = (
        UniqueConstraint("project_key", "id"),
        Index("proposals_by_change", "project_key", "change"),
    )

    key: int = key_field()
    project_key: int = project_field()
    id: str
    kind: str
    # The number of the revision that stands for it in lists and decisions.
    current: int = 1
    # Counts up across the project, so that the highest alone tells whether anything changed.
    change: int = 0


class RevisionRow(SQLModel, table=True):
    """One revision of a proposal. Its content never changes; only its status does."""

    __tablename__ = "revisions"
    __table_args__ = (
        UniqueConstraint("proposal_key", "number"),
        Index("revisions_by_status", "status", "proposal_key", "number"),
    )

    key: int = key_field()
    proposal_key: int = Field(foreign_key="proposals.key")
    number: int
    status: str
    title: str = ""
    content: dict[str, Any] = json_field()
    created_at: datetime = now_field()
    created_by: str
    decided_at: datetime | None = time_field()
    decided_by: str | None = None
    # It was approved without a passed trial.
    untested: bool = False
    # The trial that it passed together with other changes. It is tested only if they ship with it.
    joint_trial: int | None = None


class ConfidenceRow(SQLModel, table=True):
    """How an approved revision has fared, as last measured. The next release takes its weight."""

    __tablename__ = "confidence"

    revision_key: int = Field(foreign_key="revisions.key", primary_key=True)
    project_key: int = Field(foreign_key="projects.key", index=True)
    start: float
    confidence: float
    weight: float
    concern: str | None = None
    effect: dict[str, Any] = json_field()
    retrieved_at: datetime | None = time_field()
    measured_at: datetime | None = time_field()


class EvidenceRow(SQLModel, table=True):
    __tablename__ = "evidence"

    key: int = key_field()
    revision_key: int = Field(foreign_key="revisions.key", index=True)
    run_id: str = Field(index=True)
    step: str | None = None
