"""Guidance: what the agent is handed before it decides."""

from dataclasses import dataclass
from typing import Any

from core.base.errors import UnavailableError
from core.base.text import digest
from core.base.workspace import Access
from core.guidance import arms, log
from core.guidance.cases import ServedCase, past_cases
from core.guidance.deadline import Deadline
from core.guidance.matching import Task
from core.guidance.selection import Selection, select, why_left_out
from core.guidance.situation import Situation
from core.guidance.skills import ServedSkill, skills_among
from core.guidance.traits import typed_situation
from core.guidance.withholding import withhold
from core.policies.model import Policy
from db.tables.guidance import GuidanceRow
from db.tables.trials import TrialGuidanceRow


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

    It logs the call, and waits for no writer. What is not ready within `wait_s` is left out.
    """
    rights = access.rights()
    rights.require("guidance")
    task = task.model_copy(update={"tenant": rights.own_tenant(task.tenant)})
    deadline = Deadline.after(access, wait_s)
    # A slow model leaves half of the time for the ranking.
    situation, untyped = typed_situation(access, task, Deadline.after(access, wait_s and wait_s / 2))
    selection, policy = withhold(situation, select(situation, deadline)), situation.policy
    cases: dict[int, ServedCase] = {}
    warning = selection.warning or untyped
    try:
        if policy.settings.past_cases:
            cases = past_cases(access, situation, deadline)
    except UnavailableError as error:
        warning = warning or f"Past cases are left out. {error}"
    given, call_id = selection.given, _log(access, situation, selection, [*cases])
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


def _log(access: Access, situation: Situation, selection: Selection, cases: list[int]) -> str:
    task, project_key = situation.task, situation.similarity.project_key
    given, turn = [entry.key for entry in selection.given], _turn(situation, selection)
    if task.trial is not None:
        with access.read() as ctx:
            left_out = why_left_out(situation, selection, arms.tried_keys(ctx, task))
        log.append(access, TrialGuidanceRow, row := arms.row_for(project_key, task, given, left_out, turn))
    else:
        withheld, user = [entry.key for entry in selection.withheld], task.user and digest(task.user)
        details = log.Details(task.stage, withheld, situation.withheld_share, task.draw_unit, cases, user)
        log.append(
            access, GuidanceRow, row := log.row_for(project_key, situation.assignment, turn, given, details)
        )
    return str(row["id"])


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
