"""Skills inside the loop. Each call of a fixed sequence goes the way of any other, under the same rules."""

from collections.abc import Sequence
from typing import Any

from vetloop_sdk.agent.calls import execute, require_first
from vetloop_sdk.agent.episode import Episode
from vetloop_sdk.agent.memory import Call, Observation
from vetloop_sdk.agent.reflection import Reflection
from vetloop_sdk.agent.tools import ToolError
from vetloop_sdk.skills import SkillError, objections


def execute_move(episode: Episode, calls: Sequence[Call]) -> list[Observation]:
    """Run the calls of one move as `execute` does, where a call may also name a skill."""
    if not any(call.tool in episode.sequences for call in calls):
        return execute(episode, calls)
    before = len(episode.memory.observations)
    for call in calls:
        if call.tool in episode.sequences:
            _follow(episode, call)
        else:
            execute(episode, [call])
    return episode.memory.observations[before:]


def on_answer(episode: Episode, text: str) -> Reflection | None:
    """The reflection on an answer that fails the skills' checks, or None.

    The checks object once: a skill can be served for a task that only looks like its own.
    """
    checks = [check for check in episode.checks if check.tool is None or check.tool in episode.tools]
    if episode.objected or not (checks and (failed := objections(checks, episode.run, text))):
        return None
    episode.objected = True
    findings = "; ".join(failed)
    note = f"A skill's check failed: {findings}. Mend that if the skill applies to this task, then answer."
    return Reflection("skill_check", "repair", findings, note)


def _follow(episode: Episode, call: Call) -> None:
    (skill, contract), memory = episode.sequences[call.tool], episode.memory
    steps_before = episode.steps

    def make(tool: str, arguments: dict[str, Any]) -> Any:
        [seen] = execute(episode, [Call(tool, arguments)])
        if seen.error is not None:
            raise SkillError(f"It stopped at {tool}, which failed")
        return seen.output

    with episode.run.step("span", skill.name, call.arguments) as span:
        span.attributes["skill"] = skill.id
        try:
            # Before the first call, so that a bad input cannot leave a side effect half done.
            contract.validate(call.arguments)
            require_first(episode, contract)
            memory.calls_made.add(call.key)
            skill.follow(make, call.arguments)
        except (SkillError, ToolError) as error:
            span.error = str(error)
            memory.observations.append(Observation(call, None, span.error, "arguments"))
    if episode.steps == steps_before:  # A refused call counts too, or it could be repeated without end.
        episode.count_step()
