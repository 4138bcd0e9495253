"""What calibration must remember beyond scores and audits."""

from sqlmodel import Field, SQLModel

from db.columns import project_field


class TrainingRunRow(SQLModel, table=True):
    """A run whose labels went into the making of a judge version, and so cannot vouch for it."""

    __tablename__ = "shaping_runs"

    project_key: int = project_field(primary_key=True)
    judge: str = Field(primary_key=True)
    run_id: str = Field(primary_key=True)
