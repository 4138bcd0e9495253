"""The run format. Unknown keys are kept, so that an export loses nothing."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from core.base.errors import TooLargeError
from core.runs.limits import MAX_STEPS
from core.runs.units import joined_id

StepKind = Literal["message", "llm", "tool", "decision", "reflection", "span"]
Origin = Literal["live", "import", "trial"]
Source = Literal["environment", "human", "judge", "customer"]

LONGEST_NAME = 500


def in_utc(moment: datetime) -> datetime:
    """The time in UTC. A time without a zone is taken as UTC."""
    if not 1 < moment.year < 9999:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def check_step_count(count: int) -> None:
    if count > MAX_STEPS:
        raise TooLargeError(f"a run may have at most {MAX_STEPS:,} steps")


def _count_steps(steps: object) -> int:
    if not isinstance(steps, list):
        return 0
    return len(steps) + sum(_count_steps(step.get("steps")) for step in steps if isinstance(step, dict))


Time = Annotated[datetime, AfterValidator(in_utc)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Tokens = Annotated[int, Field(ge=0, lt=2**31)]


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class Candidate(_Open):
    """One action that the agent weighed. `state` is the actions before it, one to a line."""

    state: str = ""
    action: str
    score: Annotated[float, Field(allow_inf_nan=False)] | None = None
    chosen: bool = False
    reason: str | None = None


class Step(_Open):
    """One step of a run.

    Steps nest either inside `steps`, or by naming another step's `id` as their `parent_id`.
    """

    kind: StepKind = "span"
    name: str = ""
    id: str | None = None
    parent_id: str | None = None
    role: str | None = None
    input: Any = None
    output: Any = None
    reasoning: str | None = None
    error: str | None = None
    error_kind: str | None = None
    started_at: Time | None = None
    duration_s: Amount | None = None
    model: str | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    finish_reason: str | None = None
    candidates: list[Candidate] | None = None
    attributes: dict[str, Any] | None = None
    # What a span says of its whole run, such as its tenant or outcome, by the name of the run's field.
    run_fields: dict[str, Any] | None = None
    # The call stopped to ask a person, which is no failure.
    awaits_approval: bool | None = None
    # What was cut short or not understood in this step's record.
    reading_gap: str | None = None
    # A span that has nothing to do with a model, a tool or an agent, such as an HTTP request.
    background_span: bool | None = None
    # For a tool call that had no span: the id of the model call whose messages hold its result.
    rebuilt_from: str | None = None
    # The fields as the span sent them, where the rest of its trace changed them.
    span_as_sent: dict[str, Any] | None = None
    # In a run that has joined its trace: the step is from the run's record, and was no span.
    by_hand: bool | None = None
    steps: "list[Step] | None" = None


class Trimming(BaseModel):
    """When retention dropped what a run's steps said, and the signals that they had shown."""

    at: Time
    signals: list[Name] = []


class Run(_Open):
    """One attempt at one task."""

    id: Name | None = None
    task_id: Name | None = None
    task: str
    task_type: Name | None = None
    features: dict[str, Any] | None = None
    tenant: Name | None = None
    user: Name | None = None
    conversation_id: Name | None = None
    version: Name | None = None
    model: Name | None = None
    guidance_ids: list[str] | None = None
    stale_guidance: bool | None = None
    origin: Origin | None = None
    explored: bool | None = None
    started_at: Time | None = None
    duration_s: Amount | None = None
    cost_usd: Amount | None = None
    # The cost was worked out from tokens and list prices, wholly or in part.
    cost_is_estimate: bool | None = None
    output: Any = None
    error: str | None = None
    outcome: Annotated[float, Field(ge=0, le=1)] | None = None
    steps: list[Step] = []
    steps_trimmed: Trimming | None = None
    made_from_spans: bool | None = None
    # In a run that has joined its trace: the fields that its record left to the spans.
    from_spans: list[str] | None = None
    # What is missing from the record of the run as a whole. Steps have their own.
    reading_gap: str | None = None

    @field_validator("steps", mode="before")
    @classmethod
    def _within_limit(cls, steps: object) -> object:
        check_step_count(_count_steps(steps))
        return steps


class Score(BaseModel):
    """One value on one dimension: for a run, for one of its steps, or for a whole conversation.

    It names a `run_id` or a `conversation_id`. With both, it is the run's.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    run_id: str = Field(default_factory=str, max_length=LONGEST_NAME)
    conversation_id: Name | None = None
    dimension: Name
    source: Source
    rater: Annotated[str, Field(max_length=LONGEST_NAME)] = ""
    value: Annotated[float, Field(allow_inf_nan=False)]
    reason: str | None = None
    step: Name | None = None
    at: Time | None = None
    id: Name | None = None
    # How a person's score came about, so that an export counts as it did where it was given.
    blind: bool | None = None
    picked: bool | None = None
    adjudication: bool | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        joined = self.conversation_id and joined_id(self.conversation_id)
        if not (run_id := self.run_id or joined):
            raise ValueError("a score needs a run_id or a conversation_id")
        self.run_id = run_id
        if run_id != joined:
            self.conversation_id = None
        return self
