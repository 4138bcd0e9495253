"""A tool call that a case expects or forbids, as people write it."""

import ast
import keyword
import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from core.base.text import as_text, opening
from core.runs.formats.values import Json, unpacked

MOST_CHECKS = 100
_WRITTEN = re.compile(r"(?P<tool>[^(){}\[\]\"'=]+?)\s*(?:\((?P<arguments>.*)\))?", re.DOTALL)
# How providers and frameworks name the parts of a call.
_OTHER_NAMES = {"name": "tool", "args": "arguments", "input": "arguments"}
_JSON_WORDS = {"true": True, "false": False, "null": None}


class CallCheck(BaseModel):
    """A call of `tool` that has these `arguments`, whatever others it has.

    An expected call must be made at least once, or exactly `times` times.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    tool: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    arguments: Annotated[dict[str, Any], BeforeValidator(unpacked)] = {}
    times: Annotated[int, Field(ge=1, le=1000)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, given: Any) -> Any:
        if isinstance(given, str):
            return _read_call(given.strip())
        if not isinstance(given, dict):
            return given
        fields = given["function"] if isinstance(given.get("function"), dict) else given
        kept = {name: value for name, value in fields.items() if name not in ("id", "type")}
        return {_OTHER_NAMES.get(name, name): value for name, value in kept.items() if value is not None}

    def __str__(self) -> str:
        times = {None: "", 1: " once"}.get(self.times, f" {self.times} times")
        return call_text(self.tool, self.arguments) + times


def call_text(tool: str, arguments: Any) -> str:
    """A call as `refund(order=7)`, which `listed_calls` reads back."""
    if arguments in (None, {}, ""):
        return tool
    if isinstance(arguments, dict) and all(map(_is_keyword_argument, arguments)):
        return f"{tool}({', '.join(f'{name}={_json(value)}' for name, value in arguments.items())})"
    return f"{tool}({_json(arguments)})"


def listed_calls(given: Any) -> Any:
    """One call or several, as a list. A cell has one to a line, or bare names with commas or | between."""
    if isinstance(given := unpacked(given), str):
        lines = (re.split(r"[|,;，；、]", line) if "(" not in line else [line] for line in given.split("\n"))
        return [call for line in lines for call in line if call.strip()]
    return [given] if isinstance(given, dict) else given


CallChecks = Annotated[list[CallCheck], Field(max_length=MOST_CHECKS), BeforeValidator(listed_calls)]


def _json(value: Any) -> str:
    return as_text([value])[1:-1]


def _is_keyword_argument(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _read_call(text: str) -> Json:
    try:
        if found := _WRITTEN.fullmatch(text):
            return {"tool": found["tool"], "arguments": _read_arguments(found["arguments"] or "")}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ValueError(f'“{opening(text, 60)}” is no call. Write refund, or refund(order=7, reason="late")')


def _read_arguments(text: str) -> Json:
    if isinstance(whole := unpacked(text), dict):
        return whole
    call = ast.parse(f"tool({text})", mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
        raise ValueError
    if not all(one.arg for one in call.keywords):
        raise ValueError
    return {str(one.arg): ast.literal_eval(_JsonWords().visit(one.value)) for one in call.keywords}


class _JsonWords(ast.NodeTransformer):
    """Reads true, false and null as JSON does, and any other bare word as text."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_JSON_WORDS.get(node.id, node.id))
