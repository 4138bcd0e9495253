"""Policy versions, and the revisions that each one holds."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, SQLModel, UniqueConstraint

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


class VersionMemberRow(SQLModel, table=True):
    __tablename__ = "version_members"
    __table_args__ = ({"sqlite_with_rowid": False},)

    version_key: int = Field(foreign_key="versions.key", primary_key=True)
    revision_key: int = Field(foreign_key="revisions.key", primary_key=True)
    weight: float = 1.0  # In ranking; frozen at release.
