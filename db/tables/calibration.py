"""What calibration must remember beyond scores and audits."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from db.columns import project_field, time_field


class TrainingRunRow(SQLModel, table=True):
    """A run whose labels went into the making of a judge version, and so cannot vouch for it."""

    __tablename__ = "shaping_runs"

    project_key: int = project_field(primary_key=True)
    judge: str = Field(primary_key=True)
    run_id: str = Field(primary_key=True)
    until: datetime | None = time_field()  # Labels that an audit got after this were not among them.
