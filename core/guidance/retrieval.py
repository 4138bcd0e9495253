"""Guidance: what the agent is handed before it decides."""

from dataclasses import dataclass
from typing import Any

from core.base.errors import UnavailableError
from core.base.workspace import Access
from core.guidance import arms, log
from core.guidance.cases import ServedCase, closest_cases, recent_outcomes
from core.guidance.deadline import Deadline
from core.guidance.matching import Task
from core.guidance.selection import Selection, select, why_left_out
from core.guidance.situation import Situation, situation_of
from core.guidance.skills import ServedSkill, skills_among
from core.guidance.traits import with_traits
from core.guidance.withholding import withhold
from core.policies.model import Policy


@dataclass(frozen=True)
class Advice:
    id: str
    revision: int
    advice: str
    trigger_condition: str
    mandatory: bool


@dataclass(frozen=True)
class Fallback:
    """The live version's policy, for a client to keep for outages."""

    version: str | None
    prompt: str
    settings: dict[str, Any]
    tools: list[str] | None


@dataclass(frozen=True)
class Guidance:
    """What the agent is handed for one task.

    `text` holds the experiences and skills, ready for a prompt. `warning` says what is missing.
    `fallback` is there if the call got another version than the live one, such as a canary, or a prompt
    with edits, since one of those may be retired during an outage.
    """

    id: str
    version: str | None
    prompt: str
    settings: dict[str, Any]
    tools: list[str] | None
    experiences: list[Advice]
    skills: list[ServedSkill]
    cases: list[ServedCase]
    text: str
    warning: str | None
    fallback: Fallback | None = None


def guide(access: Access, task: Task, wait_s: float | None = None) -> Guidance:
    """The guidance for a task.

    It logs the call, so never call it inside a write. What is not ready within `wait_s` is left out.
    """
    rights = access.rights()
    rights.require("guidance")
    task = task.model_copy(update={"tenant": rights.own_tenant(task.tenant)})
    deadline, stated = Deadline.after(access, wait_s), task.features
    # A slow model leaves half of the time for the ranking.
    task, untyped = with_traits(access, task, Deadline.after(access, wait_s and wait_s / 2))
    with access.read() as ctx:
        situation = situation_of(ctx, task, stated)
        policy = situation.policy
        past = recent_outcomes(ctx, situation) if policy.settings.past_cases else []
    selection = withhold(situation, select(situation, deadline))
    cases: dict[int, ServedCase] = {}
    warning = selection.warning or untyped
    try:
        if past:
            cases = deadline.wait_for("Comparing them", lambda: closest_cases(situation, past))
    except UnavailableError as error:
        warning = warning or f"Past cases are left out. {error}"
    given = selection.given
    withheld, share = [entry.key for entry in selection.withheld], situation.withheld_share
    details = log.Details(task.stage, withheld, share, situation.task.draw_unit, [*cases])
    keys, turn = [entry.key for entry in given], _turn(situation, selection)
    with access.write() as ctx:
        if task.trial and task.arm:
            left_out = why_left_out(situation, selection, arms.tried_keys(ctx, task))
            call_id = arms.record(ctx, task.trial, task.arm, keys, left_out, turn=turn)
        else:
            call_id = log.record(ctx, situation.assignment, turn, keys, details=details)
    return Guidance(
        id=call_id,
        version=situation.version,
        prompt=situation.served.prompt if situation.served else policy.prompt,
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
            if not (one.skill or one.edit)
        ],
        skills=skills_among(given),
        cases=[*cases.values()],
        text=selection.text,
        warning=warning,
        fallback=_fallback(situation),
    )


def _turn(situation: Situation, selection: Selection) -> log.Turn:
    task = situation.task
    if not task.conversation_id:
        return log.Turn()
    kept, lasting = [entry.key for entry in selection.kept], situation.earlier.handed_on(selection.matched)
    return log.Turn(task.conversation_id, task.tenant or "", kept, lasting)


def _fallback(situation: Situation) -> Fallback | None:
    live = situation.live.version if situation.live else None
    policy = live.policy if live else Policy()
    is_edited = situation.served and situation.served.prompt != policy.prompt
    if situation.task.trial is not None or (situation.version == (live and live.label) and not is_edited):
        return None
    return Fallback(live.label if live else None, policy.prompt, policy.settings.model_dump(), policy.tools)
