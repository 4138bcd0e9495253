"""Working memory: all that a run knows. It is made when the run starts and dropped when it ends."""

import json
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from vetloop_sdk.guidance import Guidance, Task
from vetloop_sdk.recording import ErrorKind

# Two calls that the loop handles itself. Each takes one argument, `text`.
ANSWER = "answer"
ASK_USER = "ask_user"
LABEL_CHARS = 160


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]

    @cached_property
    def key(self) -> str:
        return self.tool + json.dumps(self.arguments, sort_keys=True, default=str)

    def __str__(self) -> str:
        return f"{self.tool}({', '.join(map(str, self.arguments.values()))})"


@dataclass(frozen=True)
class Action:
    """One move: calls that do not depend on each other. `score` is its proposer's estimate, from 0 to 1."""

    calls: tuple[Call, ...]
    score: float = 0.5
    reason: str = ""
    ends_stage: bool = False
    name: str = ""

    @cached_property
    def label(self) -> str:
        """Its name in the decision graph."""
        text = self.name or " + ".join(map(str, self.calls))
        if len(text) <= LABEL_CHARS:
            return text
        return f"{text[:LABEL_CHARS]}… #{zlib.crc32(text.encode(errors='replace')):08x}"

    @property
    def is_final(self) -> bool:
        return any(call.tool == ANSWER for call in self.calls)


Path = tuple[Action, ...]


@dataclass(frozen=True)
class Observation:
    call: Call
    output: Any = None
    error: str | None = None
    error_kind: ErrorKind | None = None


@dataclass
class Memory:
    """The working memory of one run. `stages` holds the stages still to do, the current one first."""

    task: Task
    guidance: Guidance
    stages: list[str] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    calls_made: set[str] = field(default_factory=set)
    side_effects: set[str] = field(default_factory=set)

    @property
    def stage(self) -> str:
        return self.stages[0] if self.stages else ANSWER

    def succeeded(self) -> list[Observation]:
        return [seen for seen in self.observations if seen.error is None]


def cut(value: Any, limit: int) -> Any:
    """The value, or the start of its text if that is over the limit."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit} more characters]"
