"""Guidance: what the agent is handed before it decides."""

from dataclasses import dataclass
from typing import Any

from core.base.errors import UnavailableError
from core.base.workspace import Access
from core.guidance import log
from core.guidance.cases import Case, closest_cases, recent_outcomes
from core.guidance.matching import Task
from core.guidance.selection import Selection, select
from core.guidance.served import served_by
from core.guidance.similarity import Similarity
from core.policies.model import Policy


@dataclass(frozen=True)
class Advice:
    id: str
    revision: int
    advice: str
    trigger_condition: str
    mandatory: bool


@dataclass(frozen=True)
class Guidance:
    """`text` holds the experiences, ready for a prompt. `warning` says what is missing, and why."""

    id: str
    version: str | None
    prompt: str
    settings: dict[str, Any]
    tools: list[str] | None
    experiences: list[Advice]
    skills: list[dict[str, Any]]
    cases: list[Case]
    text: str
    warning: str | None


def guide(access: Access, task: Task) -> Guidance:
    """Logs the call, so never call it inside a write."""
    with access.read() as ctx:
        version_key = log.version_for(ctx, task.conversation_id)
        served = served_by(ctx, version_key) if version_key else None
        policy = served.version.policy if served else Policy()
        similarity = Similarity.of(ctx)
        task = task.as_matched(ctx)
        past = recent_outcomes(ctx, task) if policy.settings.past_cases else []
    selection = select(served, task, similarity) if served else Selection()
    cases, warning = [], selection.warning
    try:
        cases = closest_cases(similarity, task, past, policy.settings)
    except UnavailableError as error:
        warning = warning or f"Past cases are left out. {error}"
    given = selection.given
    with access.write() as ctx:
        call_id = log.record(ctx, version_key, task.conversation_id, [entry.key for entry in given])
    return Guidance(
        id=call_id,
        version=served.version.label if served else None,
        prompt=policy.prompt,
        settings=policy.settings.model_dump(),
        tools=policy.tools,
        experiences=[
            Advice(
                one.id,
                one.number,
                one.experience.advice,
                one.experience.trigger_condition,
                one.experience.mandatory,
            )
            for one in given
        ],
        skills=[],
        cases=cases,
        text=selection.text,
        warning=warning,
    )
