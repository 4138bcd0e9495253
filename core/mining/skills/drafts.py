"""A skill that has been found and not yet proposed."""

from dataclasses import dataclass
from typing import Any

from core.proposals.model import Evidence
from core.runs.tree import TOOL_NAME


@dataclass(frozen=True)
class Draft:
    fields: dict[str, Any]
    evidence: list[Evidence]
    built_on: list[str]


def in_words(name: str | None) -> str:
    """A tool's or a task type's name as words.

    It comes from runs, so one that could be a sentence is left out.
    """
    return name.replace("_", " ") if name and TOOL_NAME.fullmatch(name) else ""
