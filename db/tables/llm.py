"""What model calls have cost, and the answers that need not be paid for again."""

from datetime import date, datetime

from sqlmodel import Field, SQLModel

from db.columns import now_field, project_field


class SpendingRow(SQLModel, table=True):
    """One day's calls of one stage to one model, with those under way at their reserved cost. No text."""

    __tablename__ = "spending"

    project_key: int = project_field(primary_key=True)
    day: date = Field(primary_key=True)
    stage: str = Field(primary_key=True)
    model: str = Field(primary_key=True)
    calls: int = 0
    cache_hits: int = 0
    tokens: int = 0
    usd: float = 0.0


class AnswerRow(SQLModel, table=True):
    """A valid answer. Of the request, only a digest is kept."""

    __tablename__ = "model_answers"

    project_key: int = project_field(primary_key=True)
    request: str = Field(primary_key=True)
    answer: str
    at: datetime = now_field()


class AnswerRunRow(SQLModel, table=True):
    """A run whose text an answer may quote."""

    __tablename__ = "model_answer_runs"
    __table_args__ = ({"sqlite_with_rowid": False},)

    project_key: int = Field(primary_key=True)
    run_id: str = Field(primary_key=True)
    request: str = Field(primary_key=True)
