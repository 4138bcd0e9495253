"""Who may use a project: people with a role, and keys with scopes."""

from datetime import datetime

from sqlmodel import Field, SQLModel, UniqueConstraint

from db.columns import json_field, key_field, now_field, project_field, time_field


class PersonRow(SQLModel, table=True):
    __tablename__ = "people"

    project_key: int = project_field(primary_key=True)
    person: str = Field(primary_key=True)
    role: str
    added_at: datetime = now_field()
    added_by: str


class ApiKeyRow(SQLModel, table=True):
    """An API key. A revoked key keeps its row and its name, since the history speaks of it."""

    __tablename__ = "api_keys"
    __table_args__ = (UniqueConstraint("project_key", "name"),)

    key: int = key_field()
    project_key: int = project_field()
    name: str
    secret_hash: str = Field(unique=True)
    ending: str  # Its last characters, to recognise it by.
    scopes: list[str] = json_field(list)
    tenant: str | None = None
    created_at: datetime = now_field()
    created_by: str
    revoked_at: datetime | None = time_field()


class SignOutRow(SQLModel, table=True):
    """A sign-in that was ended. Its cookie is still well signed, and must no longer be taken."""

    __tablename__ = "sign_outs"

    id: str = Field(primary_key=True)  # A digest of the claims that the sign-in came with.
    at: datetime = now_field()
