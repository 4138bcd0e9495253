"""A skill: a procedure, when it applies, runs that bear it out, and checks for the agent's side."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints, model_validator

from core.base.errors import InvalidError
from core.base.text import as_text, opening
from core.proposals.experiences import Experience, Note, Scoped, Text
from core.proposals.prompt_edits import PromptEdit
from core.runs.redaction import Redactor
from core.runs.tree import TOOL_NAME

# The kinds of proposal that guidance serves.
SERVED_KINDS = (Experience.kind, "skill", PromptEdit.kind)
MOST_STEPS = 20
MOST_VERIFIED = 3
# So that a skill fits in a version's default size budget.
LONGEST_PROCEDURE = 3000
_TITLE_LENGTH = 80
_TYPED = {"name", "trigger_condition", "limits", "keywords", "examples", "steps", "checks"}

# A whole argument is filled in, never a part of one, so no input can be spliced into a query or a command.
INPUT_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_SLOT = re.compile(
    r"\{\{\s*(?:steps\.(?P<step>\d{1,3})(?:\.[\w-]+)*|(?P<input>[A-Za-z][A-Za-z0-9_]{0,63}))\s*\}\}"
)

CheckKind = Literal["calls", "calls_before", "not_empty", "has_field", "answer_has", "answer_lacks"]
# Each kind in words. The blanks are also the fields that it takes.
CHECKS: dict[CheckKind, str] = {
    "calls": "{tool} was called, and worked.",
    "calls_before": "{tool} was called before {value}.",
    "not_empty": "{tool} returned something.",
    "has_field": "The result of {tool} has the field {value}.",
    "answer_has": "The answer contains “{value}”.",
    "answer_lacks": "The answer does not contain “{value}”.",
}

ToolName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=f"^{TOOL_NAME.pattern}$")]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class SkillStep(_Part):
    """One step of a skill: an instruction, a tool call or both.

    Without `arguments`, the agent chooses them.
    """

    instruction: Note = ""
    tool: ToolName | None = None
    arguments: dict[str, JsonValue] | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.instruction or self.tool):
            raise ValueError("a step needs an instruction or a tool")
        if self.arguments is not None and not self.tool:
            raise ValueError("a step with arguments needs a tool")
        try:
            stored = orjson.loads(orjson.dumps(self.arguments))
        except orjson.JSONEncodeError as error:
            raise ValueError(f"the arguments cannot be stored: {error}") from error
        if stored != self.arguments:
            raise ValueError("numbers must be finite")
        for name, value in (self.arguments or {}).items():
            if "{{" in as_text(value) and not (isinstance(value, str) and _SLOT.fullmatch(value)):
                raise ValueError(
                    f"a slot must be the whole of {name}, " + 'such as "{{order_id}}" or "{{steps.1.id}}"'
                )
        return self

    def slots(self) -> Iterator[re.Match[str]]:
        texts = (value for value in (self.arguments or {}).values() if isinstance(value, str))
        return filter(None, map(_SLOT.fullmatch, texts))

    def __str__(self) -> str:
        given = f" with {as_text(self.arguments)}" if self.arguments else ""
        return " ".join(filter(None, [self.instruction, self.tool and f"Call {self.tool}{given}."]))


class Check(_Part):
    """A check on a run, as data that the SDK interprets.

    The server never sends code, nor a pattern that could hang the agent.
    """

    kind: CheckKind
    tool: ToolName | None = None
    value: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for name in ("tool", "value"):
            wanted = f"{{{name}}}" in CHECKS[self.kind]
            if wanted != bool(getattr(self, name)):
                raise ValueError(f"the check {self.kind} {'needs a' if wanted else 'takes no'} {name}")
        return self

    def __str__(self) -> str:
        return CHECKS[self.kind].format(tool=self.tool, value=self.value)


class Verified(_Part):
    """All that an agent is told of a run that passed."""

    tools: tuple[ToolName, ...]
    outcome: Annotated[float, Field(ge=0, le=1)]


class Skill(Scoped):
    kind = "skill"

    name: Annotated[Text, Field(max_length=200)]
    steps: Annotated[tuple[SkillStep, ...], Field(min_length=1, max_length=MOST_STEPS)]
    checks: Annotated[tuple[Check, ...], Field(max_length=MOST_STEPS)] = ()
    verified: Annotated[tuple[Verified, ...], Field(max_length=MOST_VERIFIED)] = ()

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        for number, step in enumerate(self.steps, 1):
            for source in (int(slot["step"]) for slot in step.slots() if slot["step"]):
                if not (1 <= source < number and self.steps[source - 1].tool):
                    raise ValueError(
                        f"Step {number} uses the result of step {source}, which is no earlier call."
                    )
        if len(self.procedure) > LONGEST_PROCEDURE:
            raise ValueError(
                f"Keep the name, steps and checks within {LONGEST_PROCEDURE:,} characters in all."
            )
        return self

    @property
    def title(self) -> str:
        return opening(self.name, _TITLE_LENGTH)

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(step.tool for step in self.steps if step.tool)

    def tools_beyond(self, allowed: list[str] | None) -> list[str]:
        return [] if allowed is None else sorted(set(self.tools).difference(allowed))

    @property
    def fixed(self) -> bool:
        """Whether it can run from start to end with no model."""
        return all(step.arguments is not None for step in self.steps)

    @property
    def inputs(self) -> list[str]:
        return [
            *dict.fromkeys(slot["input"] for step in self.steps for slot in step.slots() if slot["input"])
        ]

    @property
    def procedure(self) -> str:
        steps = (f"{number}. {step}" for number, step in enumerate(self.steps, 1))
        return "\n".join([self.name, *steps, *(f"Check: {check}" for check in self.checks)])

    def as_advice(self) -> Experience:
        """The skill as an experience, so that guidance filters, ranks and budgets it like any advice."""
        return Experience(advice=self.procedure, **self.model_dump(include=set(Scoped.model_fields)))

    def redacted(self, redactor: Redactor) -> Self:
        fields = self.model_dump(mode="json")
        return self.parse(fields | {name: redactor.value(fields[name]) for name in _TYPED})


def read_arguments(text: str) -> JsonValue:
    """Read a step's arguments as typed in a form. Blank text leaves the choice to the agent."""
    try:
        arguments: JsonValue = orjson.loads(text) if text.strip() else None
    except orjson.JSONDecodeError as error:
        example = '{"order": "{{order_id}}"}'
        raise InvalidError(
            f"Write arguments as JSON, such as {example}, not as {opening(text, 60)}"
        ) from error
    return arguments
