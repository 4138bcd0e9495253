"""What guidance handed out, and the vectors that it ranks by."""

from datetime import datetime

from sqlalchemy import text
from sqlmodel import Field, Index, SQLModel

from db.columns import json_field, key_field, now_field, project_field

_IN_CONVERSATION = text("conversation_id IS NOT NULL")


class GuidanceRow(SQLModel, table=True):
    """One call. It holds nothing of the task's text."""

    __tablename__ = "guidance"
    __table_args__ = (
        Index("guidance_by_id", "project_key", "id", unique=True),
        Index("guidance_by_project", "project_key", "key"),
        Index(
            "guidance_by_conversation",
            "project_key",
            "conversation_id",
            "key",
            sqlite_where=_IN_CONVERSATION,
            postgresql_where=_IN_CONVERSATION,
        ),
    )

    key: int = key_field()
    project_key: int = project_field()
    id: str
    at: datetime = now_field()
    version_key: int | None = Field(default=None, foreign_key="versions.key")
    conversation_id: str | None = None
    given: list[int] = json_field(list)  # The keys of revisions, in the order that they were served.


class VectorRow(SQLModel, table=True):
    """The Chroma index is built from these, and can be deleted."""

    __tablename__ = "vectors"

    project_key: int = project_field(primary_key=True)
    space: str = Field(primary_key=True)  # Which embedder made it.
    text_digest: str = Field(primary_key=True)
    vector: bytes  # Little-endian 32-bit floats.
