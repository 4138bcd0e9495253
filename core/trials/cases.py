"""A case: a task, what a right result is, and the record that side effects are replayed from."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

from core.base.text import as_text, digest, opening
from core.guidance.matching import folded
from core.proposals.experiences import OptionalName
from core.runs.formats.messages import is_message, read_message
from core.runs.formats.values import Json, storable
from core.runs.redaction import Redactor
from core.trials.calls import CallCheck, CallChecks
from core.trials.matching import Match, matches

Part = Literal["original", "new", "paraphrase", "lookalike", "success"]

PARTS: dict[Part, str] = {
    "original": "Original failures",
    "new": "New cases",
    "paraphrase": "Paraphrases",
    "lookalike": "Look-alikes",
    "success": "Earlier successes",
}
_IN_CHINESE: dict[Part, str] = {
    "original": "原始失败",
    "new": "新案例",
    "paraphrase": "改写",
    "lookalike": "相似案例",
    "success": "以往成功",
}
LONGEST_TASK = 1_000_000
MOST_TURNS, LONGEST_HISTORY = 100, 1000
# Parts on which a change should do no harm.
GUARDING: tuple[Part, Part] = ("lookalike", "success")
# The plain names of columns that only number a sheet's rows. That of "#" is empty.
_ROW_NUMBERS = {"", "no", "nr", "row", "rowid", "rowno", "rownum", "rownumber", "index", "idx"}
_ROW_NUMBERS |= {"unnamed0", "序号", "行号"}
_USUAL_ROLES = ("user", "assistant", "system", "developer", "tool")

Said = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TASK)]


class ToolCall(BaseModel, frozen=True):
    tool: str
    input: Any = None
    output: Any = None
    error: str | None = None


class Case(BaseModel):
    """One task to try, with what a right result is.

    `run_id` is the run that it was made from. `data` is for the agent's side, such as a fixture's name.
    An input that is an object or messages is in `data["input"]`, and `task` is its text.
    `also_accepted` are as right as `expected`. `expected_match` overrides the trial's `match`.
    `history` is the messages before the task. `turns` are several of the user's in order, from the task on.
    `stubs` are what tools with side effects return, by name, where the record holds no such call.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: OptionalName = None
    task: Said
    expected: Any = None
    part: Part = "new"
    task_id: OptionalName = None
    task_type: OptionalName = None
    tenant: OptionalName = None
    user: OptionalName = None
    conversation_id: OptionalName = None
    features: dict[str, Any] | None = None
    run_id: OptionalName = None
    record: list[ToolCall] = []
    data: dict[str, Any] = {}
    also_accepted: Annotated[list[Any], Field(max_length=1000)] = []
    expected_match: Match | None = None
    history: Annotated[list[dict[str, Any]], Field(max_length=LONGEST_HISTORY)] = []
    turns: Annotated[list[Said], Field(max_length=MOST_TURNS)] = []
    expected_calls: CallChecks = []
    forbidden_calls: CallChecks = []
    stubs: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _first_turn_as_task(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(turns := given.get("turns"), list) and turns:
            task = given.get("task") or turns[0]
            return given | {"task": task, "turns": [] if turns == [task] else turns}
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.turns and self.turns[0] != self.task:
            raise ValueError("the task must be the first of the turns, or be left out")
        if any(check.times for check in self.forbidden_calls):
            raise ValueError("a forbidden call takes no times. To allow a number of calls, expect them")
        for banned in self.forbidden_calls:
            for wanted in self.expected_calls:
                covered = all(
                    wanted.arguments.get(name, ...) == one for name, one in banned.arguments.items()
                )
                if wanted.tool == banned.tool and covered:
                    raise ValueError(f"{opening(str(wanted), 80)} is both expected and forbidden")
        return self

    @field_validator("history")
    @classmethod
    def _with_usual_roles(cls, messages: list[Json]) -> list[Json]:
        """Messages stay as they are given, unless their role is a framework's own word, such as "human"."""
        if not all(map(is_message, messages)):
            raise ValueError('each message needs a role, as in {"role": "user", "content": "Hello"}')
        return [one if one.get("role") in _USUAL_ROLES else _renamed(one) for one in messages]

    @field_validator("part", mode="before")
    @classmethod
    def _as_people_write_it(cls, given: object) -> Part:
        wanted = plain_name(given or "new")
        for part, title in PARTS.items():
            plural = plain_name(title)
            if wanted in (
                part,
                plural,
                plural.removesuffix("s"),
                plural.removesuffix("es"),
                _IN_CHINESE[part],
            ):
                return part
        raise ValueError(f'"{opening(str(given), 40)}" is none of {", ".join(PARTS)}')

    @property
    def question(self) -> str:
        """A fingerprint that is the same for two cases that put the same thing to the agent."""
        data = {name: value for name, value in self.data.items() if not _is_row_number(name, value)}
        asked = [folded(self.task), self.tenant, self.user, self.task_type, self.features, data]
        # Only where there are any, so that other cases keep their ids.
        more = [self.history, [*map(folded, self.turns)], self.stubs]
        return digest(asked + more if any(more) else asked)

    @property
    def said(self) -> list[str]:
        """All that the user says, in the history and in the turns that are run."""
        return [*said_in(self.history), *(self.turns or [self.task])]

    @property
    def is_conversation(self) -> bool:
        return bool(self.history or self.turns)

    @property
    def checks_calls(self) -> bool:
        return bool(self.expected_calls or self.forbidden_calls)

    @property
    def has_expectation(self) -> bool:
        """Whether the case says what is right: an answer, calls to make or calls not to make."""
        return self.expected is not None or self.checks_calls

    @property
    def answers(self) -> list[Any]:
        """Every right result. Without an expected one, there is none."""
        return [] if self.expected is None else [self.expected, *self.also_accepted]

    def accepts(self, output: Any, how: Match) -> bool:
        return any(matches(output, answer, self.expected_match or how) for answer in self.answers)

    def redacted(self, redactor: Redactor) -> Self:
        fields = storable(self.model_dump(mode="json"))
        typed: tuple[str, ...] = ("task", "expected", "also_accepted", "features", "record", "data")
        typed += ("history", "turns", "expected_calls", "forbidden_calls", "stubs")
        return self.model_validate(fields | {name: redactor.value(fields[name]) for name in typed})


def calls_text(expected: Sequence[CallCheck], forbidden: Sequence[CallCheck]) -> list[str]:
    """A case's checks of calls, for people."""
    return [f"Must call {check}" for check in expected] + [f"Must not call {check}" for check in forbidden]


def expectations(
    answers: Sequence[Any], expected: Sequence[CallCheck], forbidden: Sequence[CallCheck]
) -> list[str]:
    """All that a case says is right, for people: `60 or 60%`, then its calls."""
    return [*filter(None, [" or ".join(map(as_text, answers))]), *calls_text(expected, forbidden)]


def said_in_short(said: Sequence[str], length: int) -> str:
    """The user's turns on one line. Of many, the first and the last two tell most."""
    shown = [said[0], "…", *said[-2:]] if len(said) > 4 else said
    return " → ".join(opening(text, length // min(len(shown), 3)) for text in shown)


def said_in(messages: Sequence[Json]) -> list[str]:
    """What the user says in these messages."""
    read = (read_message(message)[-1] for message in messages)
    return [text for one in read if one.role == "user" and (text := one.text.strip())]


def _renamed(message: Json) -> Json:
    read = read_message(message)[-1]
    return (
        message if read.calls or read.results or not read.text else {"role": read.role, "content": read.text}
    )


def _is_row_number(heading: str, value: object) -> bool:
    return plain_name(heading) in _ROW_NUMBERS and str(value).strip().removesuffix(".0").isdecimal()


def plain_name(heading: object) -> str:
    return re.sub(r"[\W_]", "", folded(str(heading)))
