"""What proposals rest on: other proposals, and named facts outside Vetloop."""

from datetime import datetime

from sqlmodel import Field, SQLModel, UniqueConstraint

from db.columns import key_field, project_field, time_field


class BasisRow(SQLModel, table=True):
    """A link from a proposal to one that it was built on. It holds for all their revisions."""

    __tablename__ = "bases"

    proposal_key: int = Field(foreign_key="proposals.key", primary_key=True)
    source_key: int = Field(foreign_key="proposals.key", primary_key=True, index=True)


class FactRow(SQLModel, table=True):
    __tablename__ = "facts"
    __table_args__ = (UniqueConstraint("project_key", "name"),)

    key: int = key_field()
    project_key: int = project_field()
    name: str
    version: str | None = None
    changed_at: datetime | None = time_field()


class FactUseRow(SQLModel, table=True):
    __tablename__ = "fact_uses"

    proposal_key: int = Field(foreign_key="proposals.key", primary_key=True)
    fact_key: int = Field(foreign_key="facts.key", primary_key=True, index=True)
