"""A skill as the agent receives it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from core.guidance.matching import Entry
from core.proposals.skill_library import slugs

# Not its example tasks, which are customers' words.
_SERVED = {"name", "trigger_condition", "limits", "steps", "checks", "verified"}


@dataclass(frozen=True)
class ServedSkill:
    """A skill as the agent receives it.

    `tool_name` is set if the steps are a fixed sequence, which the SDK runs as one tool of `inputs`.
    """

    id: str
    revision: int
    name: str
    trigger_condition: str
    limits: str
    steps: list[dict[str, Any]]
    checks: list[dict[str, Any]]
    verified: list[dict[str, Any]]
    tool_name: str | None
    inputs: list[str]


def skills_among(given: Iterable[Entry]) -> list[ServedSkill]:
    skills = [(entry, entry.skill) for entry in given if entry.skill]
    slug = slugs({entry.id: skill.name for entry, skill in skills})
    return [
        ServedSkill(
            id=entry.id,
            revision=entry.number,
            **skill.model_dump(mode="json", include=_SERVED),
            tool_name="skill_" + slug[entry.id].replace("-", "_") if skill.fixed else None,
            inputs=skill.inputs,
        )
        for entry, skill in skills
    ]
