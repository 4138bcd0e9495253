"""A case: a task, what a right result is, and the record that side effects are replayed from."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict, StringConstraints, field_validator

from core.base.text import as_text, digest, opening
from core.guidance.matching import folded
from core.proposals.experiences import OptionalName
from core.runs.formats.values import storable
from core.runs.redaction import Redactor

Part = Literal["original", "new", "paraphrase", "lookalike", "success"]
Match = Literal["exact", "contains"]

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
_LONGEST_TASK = 200_000
# With a leading zero it is a code, such as 007.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,30}|[1-9]\d{0,2}(,\d{3}){1,10})(\.\d{0,30})?", re.ASCII)


class ToolCall(BaseModel, frozen=True):
    tool: str
    input: Any = None
    output: Any = None
    error: str | None = None


class Case(BaseModel):
    """One task to try, with what a right result is.

    `run_id` is the run that it was made from. `data` is for the agent's side, such as a fixture's name.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: OptionalName = None
    task: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=_LONGEST_TASK)]
    expected: Any = None
    part: Part = "new"
    task_id: OptionalName = None
    task_type: OptionalName = None
    tenant: OptionalName = None
    user: OptionalName = None
    features: dict[str, Any] | None = None
    run_id: OptionalName = None
    record: list[ToolCall] = []
    data: dict[str, Any] = {}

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
        return digest([folded(self.task), self.tenant, self.user, self.task_type, self.features, self.data])

    def redacted(self, redactor: Redactor) -> Self:
        fields = storable(self.model_dump(mode="json"))
        typed = ("task", "expected", "features", "record", "data")
        return self.model_validate(fields | {name: redactor.value(fields[name]) for name in typed})


def plain_name(heading: object) -> str:
    return re.sub(r"[\W_]", "", folded(str(heading)))


def matches(output: Any, expected: Any, how: Match) -> bool:
    """Whether an output is, or contains, the expected result.

    It ignores case, spacing, the way a number is written and the order of an object's keys.
    """
    if how == "exact":
        return bool(_comparable(output) == _comparable(expected))
    # "4" is not in "14" or "4.5", and "paid" is not in "unpaid".
    wanted = folded(as_text(expected))
    before = r"(?<![a-z0-9])(?<!\d[.,])" if re.match("[a-z0-9]", wanted) else ""
    after = r"(?![a-z0-9]|[.,]\d)" if re.search("[a-z0-9]$", wanted) else ""
    return re.search(before + re.escape(wanted) + after, folded(as_text(output))) is not None


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    text = folded(as_text(value))
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", ""))
    if isinstance(value, str) and text.startswith(("{", "[")):
        try:
            return _comparable(orjson.loads(value))
        except (orjson.JSONDecodeError, RecursionError):
            return text
    return text
