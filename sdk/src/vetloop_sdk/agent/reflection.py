"""What to do when something goes wrong. Tool results and rules speak first, the model last.

- After a failed call, the kind of failure decides: repair the arguments, use the fallback, or ask the user.
- The agent's checks run after every move that succeeds. If one objects, the model revises the plan. That is a
  repair, or a new plan if over 30% of the remaining stages change.
- The same call with the same arguments is not made again, and leads to a new plan. A read may be repeated
  after a side effect, or after the user replies.
- If a skill's check fails on the answer, the answer is repaired, once in a run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from vetloop_sdk.agent import prompts
from vetloop_sdk.agent.episode import Episode
from vetloop_sdk.agent.memory import Call, Memory, Observation, cut

Check = Callable[[Memory], str | None]
Trigger = Literal["tool_failure", "stage_end", "anomaly", "skill_check"]
Remedy = Literal["continue", "repair", "fallback", "replan", "ask_user"]

REPLAN_ABOVE = 0.3
REPAIRS_PER_TOOL = 2
NOTE_CHARS = 300


@dataclass(frozen=True)
class Reflection:
    """What went wrong, and the remedy for it.

    `note` joins the notes that the model is told to heed, so rules never quote a tool's text in it.
    """

    trigger: Trigger
    action: Remedy
    findings: str
    note: str
    fallback: Call | None = None


def empty_result(memory: Memory) -> str | None:
    """A check for tools that should always return something."""
    last = memory.observations[-1]
    return f"{last.call.tool} returned nothing" if last.output in (None, "", [], {}) else None


def on_failure(episode: Episode, failed: Observation, tried: Sequence[str]) -> Reflection:
    """The reflection on a failed call, decided by the class of the failure alone.

    `tried` holds the tools that this call has been through.
    """
    name, kind = failed.call.tool, failed.error_kind
    findings = f"{name} failed ({kind}): {cut(failed.error, NOTE_CHARS)}"
    if name in episode.sequences:
        note = f"Read the error from {name}. Mend the call, or go on with one tool at a time."
        return Reflection("tool_failure", "repair", findings, note)
    tool = episode.tools.get(name)
    if tool is None:
        return Reflection("tool_failure", "repair", findings, "Use only the listed tools.")
    history = [seen for seen in episode.memory.observations if seen.call.tool == name]
    recent = [seen.error_kind for seen in history[-REPAIRS_PER_TOOL - 1 :]]
    if kind == "arguments" and recent.count("arguments") <= REPAIRS_PER_TOOL:
        return Reflection(
            "tool_failure", "repair", findings, f"Read the error from {name} and mend the call."
        )
    # No way round a refusal, and no second try at what may already have happened.
    uncertain = tool.contract.side_effects and kind != "arguments"
    other = tool.contract.fallback
    if other in episode.tools and other not in tried and kind != "permission" and not uncertain:
        call = Call(other, failed.call.arguments)
        return Reflection("tool_failure", "fallback", findings, f"{name} failed; {other} stands in.", call)
    question = f"I could not use {name} ({kind}). How should I go on?"
    return Reflection("tool_failure", "ask_user", findings, question)


def on_repeat(call: Call) -> Reflection:
    findings = f"{call.tool} was proposed again with the same arguments"
    return Reflection("anomaly", "replan", findings, f"{findings}. Use its result, or do something else.")


def on_results(episode: Episode, checks: Sequence[Check], *, ends_stage: bool) -> Reflection | None:
    """Run the checks. Only if one objects is the model asked, and its revision sets the remedy."""
    memory = episode.memory
    findings = "; ".join(finding for check in checks if (finding := check(memory)))
    if not findings:
        passed = "Every call succeeded, and no check objects."
        return Reflection("stage_end", "continue", passed, "") if ends_stage else None
    revision = episode.ask("reflect", prompts.Revision, episode.situation() | {"findings": findings})
    note = f"{findings}. {cut(revision.cause, NOTE_CHARS)}"
    if changed_share(memory.stages, revision.stages) > REPLAN_ABOVE:
        return Reflection("anomaly", "replan", findings, note)
    memory.stages = revision.stages
    return Reflection("anomaly", "repair", findings, note)


def changed_share(before: Sequence[str], after: Sequence[str]) -> float:
    kept = sum(block.size for block in SequenceMatcher(None, before, after).get_matching_blocks())
    return 1 - kept / max(len(before), len(after)) if before or after else 0.0
