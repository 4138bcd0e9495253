"""Audits and the runs that they drew."""

from datetime import datetime

from sqlmodel import Field, Index, SQLModel

from db.columns import key_field, now_field, project_field, time_field


class AuditRow(SQLModel, table=True):
    __tablename__ = "audits"

    key: int = key_field()
    project_key: int = project_field()
    # False for a queue of suspect runs, whose labels stay out of trust and estimates.
    random: bool = True
    seed: int
    since: datetime | None = time_field()
    until: datetime | None = time_field()
    # The population is frozen: the period's runs, up to the last one that was stored at the draw.
    last_run_key: int
    population: int
    drawn_at: datetime = now_field()
    drawn_by: str
    closed_at: datetime | None = time_field()


class AuditItemRow(SQLModel, table=True):
    __tablename__ = "audit_items"
    __table_args__ = (Index("audit_items_by_run", "run_id", "audit_key", unique=True),)

    key: int = key_field()
    audit_key: int = Field(foreign_key="audits.key", index=True)
    run_id: str
    position: int
    stratum: str = ""
    chance: float
