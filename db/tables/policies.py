"""Policy versions, the revisions that each one holds, which one is live, and the draft."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field


class VersionRow(SQLModel, table=True):
    """A released snapshot. Labels on imported runs share its namespace, but have no row."""

    __tablename__ = "versions"
    __table_args__ = (UniqueConstraint("project_key", "label"),)

    key: int = key_field()
    project_key: int = project_field()
    label: str
    policy: dict[str, Any] = json_field()
    released_at: datetime = now_field()
    released_by: str
    reason: str = ""
    # The version that was live at its release, which is where a rollback leads.
    parent_key: int | None = Field(default=None, foreign_key="versions.key")


class VersionMemberRow(SQLModel, table=True):
    __tablename__ = "version_members"
    __table_args__ = ({"sqlite_with_rowid": False},)

    version_key: int = Field(foreign_key="versions.key", primary_key=True)
    revision_key: int = Field(foreign_key="revisions.key", primary_key=True)
    weight: float = 1.0  # In ranking; frozen at release.


class SwitchRow(SQLModel, table=True):
    """A release or a rollback. Append-only: a project's latest row names its live version."""

    __tablename__ = "version_switches"
    __table_args__ = (Index("version_switches_by_project", "project_key", "key"),)

    key: int = key_field()
    project_key: int = project_field()
    version_key: int | None = Field(default=None, foreign_key="versions.key")
    rolled_back_key: int | None = Field(default=None, foreign_key="versions.key")
    at: datetime = now_field()


class DraftRow(SQLModel, table=True):
    """The pending values for the prompt, the tools and single settings."""

    __tablename__ = "drafts"

    project_key: int = project_field(primary_key=True)
    parts: dict[str, Any] = json_field()


class DraftRevisionRow(SQLModel, table=True):
    """An approved revision that waits for release: at most one for each proposal."""

    __tablename__ = "draft_revisions"

    project_key: int = project_field(primary_key=True)
    proposal_key: int = Field(foreign_key="proposals.key", primary_key=True)
    revision_key: int = Field(foreign_key="revisions.key")
