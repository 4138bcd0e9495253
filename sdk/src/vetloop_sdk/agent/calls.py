"""The one place where tools run: allow-list, prerequisites, validation, retries."""

from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial

from vetloop_sdk.agent.episode import Episode
from vetloop_sdk.agent.limits import StoppedError
from vetloop_sdk.agent.memory import Call, Observation
from vetloop_sdk.agent.replay import call_or_replay
from vetloop_sdk.agent.tools import Contract, Tool, ToolError, classify
from vetloop_sdk.background import in_background
from vetloop_sdk.values import plain

BACKOFF_S = (0.5, 1.0, 2.0)


def execute(episode: Episode, calls: Sequence[Call]) -> list[Observation]:
    """Run the calls of one move: in parallel, unless one has side effects or needs another."""
    for _ in calls:
        episode.count_step()
    names = {call.tool for call in calls}
    contracts = [episode.tools[name].contract for name in names if name in episode.tools]
    if len(calls) > 1 and not any(c.side_effects or names & set(c.requires) for c in contracts):
        futures = [in_background(partial(_observe, episode, call)) for call in calls]
        wait(futures)
        episode.memory.observations += [future.result() for future in futures]
    else:
        for call in calls:
            episode.memory.observations.append(_observe(episode, call))
    return episode.memory.observations[-len(calls) :]


def _observe(episode: Episode, call: Call) -> Observation:
    for pause in BACKOFF_S:
        seen = _attempt(episode, call)
        # A refund that timed out may still have been paid.
        if seen.error_kind != "transient" or episode.tools[call.tool].contract.side_effects:
            return seen
        episode.run.clock.sleep(min(pause, episode.seconds_left()))
    return _attempt(episode, call)


def _attempt(episode: Episode, call: Call) -> Observation:
    with episode.run.tool(call.tool, call.arguments) as step:
        try:
            tool = _admit(episode, call)
            arguments = tool.contract.validate(call.arguments)
            if tool.contract.side_effects:
                step.attributes["side_effects"] = True
                _guard_side_effect(episode, Call(call.tool, arguments.model_dump()))
            step.output = plain(episode.within_limits(lambda: call_or_replay(tool, arguments)))
        except StoppedError:
            raise
        except Exception as error:
            failure = classify(error)
            step.error, step.error_kind = str(failure) or failure.kind, failure.kind
    return Observation(call, step.output, step.error, step.error_kind)


def _admit(episode: Episode, call: Call) -> Tool:
    tool = episode.tools.get(call.tool)
    if tool is None:
        raise ToolError("permission", f"{call.tool} is not among the allowed tools")
    require_first(episode, tool.contract)
    episode.memory.calls_made.add(call.key)
    return tool


def require_first(episode: Episode, contract: Contract) -> None:
    done = {seen.call.tool for seen in episode.memory.succeeded()}
    if missing := [name for name in contract.requires if name not in done]:
        raise ToolError("arguments", f"Call {' and '.join(missing)} first")


def _guard_side_effect(episode: Episode, validated: Call) -> None:
    """Refuse a call with side effects that was already made, or else note it.

    It is judged on validated arguments, so that "7" and 7 are the same order.
    """
    memory = episode.memory
    if validated.key in memory.side_effects:
        raise ToolError("arguments", "This call has side effects and was already made")
    memory.side_effects.add(validated.key)
    memory.calls_made &= memory.side_effects  # The world may change, so reading it again is no loop.
