"""What an audit is asked to draw, and from whom it wants labels."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from core.base.validation import validated
from core.runs.model import Name, Time
from core.scoring.rubrics import Label

DEFAULT_SIZE = 30
LARGEST_SIZE = 5000
LARGEST_OVERSAMPLING = 10

Stratifier = Literal["version", "task_type", "judge_score"]
STRATIFIERS: dict[Stratifier, str] = {
    "version": "Version",
    "task_type": "Task type",
    "judge_score": "Judge score",
}

_Once = AfterValidator(lambda names: list(dict.fromkeys(names)))


class Design(BaseModel):
    """The choices that stay the same from one week's audit to the next."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: Annotated[int, Field(ge=1, le=LARGEST_SIZE)] = DEFAULT_SIZE
    strata: Annotated[list[Stratifier], _Once] = []
    # How many times as likely a run that looks like a failure is to be drawn.
    oversample: Annotated[float, Field(ge=1, le=LARGEST_OVERSAMPLING)] = 1
    reviewers: Annotated[list[Label], Field(max_length=50), _Once] = []
    # The share of items that two reviewers score.
    overlap: Annotated[float, Field(ge=0, le=1)] = 0

    @model_validator(mode="after")
    def _can_be_staffed(self) -> Self:
        if self.overlap and len(self.reviewers) < 2:
            raise ValueError("an overlap needs at least two named reviewers")
        if not all(name.isprintable() for name in self.reviewers):
            raise ValueError("a reviewer's name can have only printable characters")
        return self


class Plan(Design):
    # Without one, the draw picks a seed and stores it.
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    since: Time | None = None
    until: Time | None = None
    # For runs that no rubric covers. Without any, the primary dimension.
    dimensions: Annotated[list[Name], Field(max_length=12), _Once] = []
    # A queue of suspect runs in place of a random sample.
    faults: bool = False

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("the period ends before it starts")
        if self.faults and (self.strata or self.oversample != 1):
            raise ValueError("a fault queue is not a random sample, so it takes no strata or oversampling")
        return self


def make_plan(**fields: Any) -> Plan:
    return validated(Plan, fields)
