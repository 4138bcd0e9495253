"""Telling the system prompt from what happened in a run. Every run repeats it, so search skips it."""

from collections.abc import Sequence
from typing import Any

from core.runs.formats.values import unpacked
from core.runs.model import Step

# What stands in a prompt's place. It begins with a private character, so that no search finds it.
LEFT_OUT = "\ue000prompt"

_ROLES = ("system", "developer", "SystemMessage")
_KEYS = {"system", "system_prompt", "system_instruction", "systemInstruction"}


def prompt_steps(steps: Sequence[Step]) -> set[int]:
    """The places of the steps that are system prompts.

    A system message in the middle of the agent's turn is feedback instead, such as a parser's complaint.
    """
    places, at_work = set(), False
    for place, step in enumerate(steps):
        if step.kind != "message" or step.role not in _ROLES:
            at_work = step.kind in ("llm", "tool") or step.role == "assistant"
        elif not at_work or any(following.role == "user" for following in steps[place + 1 : place + 2]):
            places.add(place)
    return places


def without_prompts(step: Step, value: Any) -> Any:
    """A step's input or output, with `LEFT_OUT` for each system message that a model or a framework got."""
    return _without(value) if step.kind in ("llm", "span") else value


def _without(value: Any) -> Any:
    if isinstance(value, str):
        holds_json = '"system"' in value and (inner := unpacked(value)) is not value
        return [LEFT_OUT, _without(inner)] if holds_json else value
    if isinstance(value, dict):
        if (value.get("role") or value.get("type")) in _ROLES and ("content" in value or "parts" in value):
            return LEFT_OUT
        return {name: LEFT_OUT if name in _KEYS else _without(item) for name, item in value.items()}
    return [*map(_without, value)] if isinstance(value, list) else value
