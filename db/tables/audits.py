"""Audits, the runs that they drew, and what reviewers answered and saw."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel

from db.columns import json_field, key_field, now_field, project_field, time_field


class AuditRow(SQLModel, table=True):
    __tablename__ = "audits"

    key: int = key_field()
    project_key: int = project_field()
    # False for a queue of suspect runs, whose labels stay out of trust and estimates.
    random: bool = True
    # Whether it drew runs or conversations.
    unit: str = Field(default="run", sa_column_kwargs={"server_default": "run"})
    seed: int
    since: datetime | None = time_field()
    until: datetime | None = time_field()
    # The population is frozen: the period's runs, up to the last one that was stored at the draw.
    last_run_key: int
    population: int
    drawn_at: datetime = now_field()
    drawn_by: str
    closed_at: datetime | None = time_field()
    weekly: bool = False
    # The rollout whose two sides it checks. Its runs are no sample of a period, so it is not `random`.
    rollout_key: int | None = None
    plan: dict[str, Any] = json_field()
    # What reviewers are asked, frozen at the draw. Each item names one by its place.
    forms: list[dict[str, Any]] = json_field(list)


class AuditItemRow(SQLModel, table=True):
    __tablename__ = "audit_items"
    __table_args__ = (Index("audit_items_by_run", "run_id", "audit_key", unique=True),)

    key: int = key_field()
    audit_key: int = Field(foreign_key="audits.key", index=True)
    run_id: str
    position: int
    stratum: str = ""
    chance: float
    form: int = 0
    # Without any, the item is for whoever comes first.
    reviewers: list[str] = json_field(list)
    # As many people have answered as were asked to.
    done: bool = False


class AuditAnswerRow(SQLModel, table=True):
    """One submission of the form. Append-only. Its values are in the scores."""

    __tablename__ = "audit_answers"
    __table_args__ = (Index("audit_answers_by_item", "item_key", "submission", unique=True),)

    key: int = key_field()
    item_key: int = Field(foreign_key="audit_items.key")
    submission: str
    reviewer: str
    skipped: bool = False
    not_applicable: list[str] = json_field(list)
    note: str = ""
    at: datetime = now_field()


class AuditSightingRow(SQLModel, table=True):
    """A record that a person has seen an item's scores, so what they say of it from then on is not blind."""

    __tablename__ = "audit_sightings"

    item_key: int = Field(foreign_key="audit_items.key", primary_key=True)
    reviewer: str = Field(primary_key=True)
    # They saw other people's labels and no other score, so a ruling of theirs is still blind.
    labels_only: bool = False
    at: datetime = now_field()
