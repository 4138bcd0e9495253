"""What guidance handed out, and the vectors that it ranks by."""

from datetime import datetime

from sqlalchemy import BigInteger, text
from sqlmodel import Field, Index, SQLModel

from db.columns import json_field, key_field, now_field, project_field

_IN_CONVERSATION = text("conversation_id IS NOT NULL")


class GuidanceRow(SQLModel, table=True):
    """One guidance call. It holds nothing of the task's text."""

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
    # Set if a rollout chose the version: in which stage, and for whom, as a salted hash.
    rollout_stage_key: int | None = None
    rollout_unit: int | None = Field(default=None, sa_type=BigInteger)
    given: list[int] = json_field(list)  # The keys of revisions, in the order that they were served.
    stage: str | None = None
    withheld: list[int] = json_field(list)
    withheld_share: float = 0
    draw_unit: str = ""  # A fingerprint of the conversation, run or task that the draw was made for.
    cases: list[int] = json_field(list)  # The keys of the runs that were given as past cases.
    # The caller's, in a conversation, and empty for none. Null where an earlier release logged the call.
    tenant: str | None = None
    kept: list[int] = json_field(list)  # Of those given, the ones that only an earlier turn matched.
    lasting: list[int] = json_field(list)  # All that the conversation has retrieved, the latest match first.
    # A fingerprint of the caller's user, by which `forget` finds a call whose run never arrived.
    user_digest: str | None = None


class ExposureRow(SQLModel, table=True):
    """A revision that a run retrieved: given to it, or withheld."""

    __tablename__ = "exposures"
    __table_args__ = ({"sqlite_with_rowid": False},)

    revision_key: int = Field(primary_key=True)
    run_key: int = Field(primary_key=True, index=True)
    withheld: bool
    share: float
    unit: str


class CaseUseRow(SQLModel, table=True):
    """A past run that a later one was given as a case."""

    __tablename__ = "case_uses"
    __table_args__ = ({"sqlite_with_rowid": False},)

    case_key: int = Field(primary_key=True)
    run_key: int = Field(primary_key=True, index=True)


class PastCaseRow(SQLModel, table=True):
    """What is known of a run as a past case. Most runs have no row."""

    __tablename__ = "past_cases"

    project_key: int = project_field(primary_key=True)
    run_key: int = Field(primary_key=True)
    struck: bool = False
    # Of the scored runs that were given it.
    followers: int = 0
    passed: int = 0


class VectorRow(SQLModel, table=True):
    """The embedding of one text. The Chroma index is built from these, and can be deleted."""

    __tablename__ = "vectors"

    project_key: int = project_field(primary_key=True)
    space: str = Field(primary_key=True)  # Which embedder made it.
    text_digest: str = Field(primary_key=True)
    vector: bytes  # Little-endian 32-bit floats.
