"""Signs of trouble that code finds in a run. They are listed in docs/reference/trajectories.md."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import orjson

from core.runs.model import Run, Step
from core.runs.tree import all_steps, is_agent_call

ErrorKind = Literal["arguments", "permission", "unavailable", "transient", "other"]
ERROR_KINDS: tuple[ErrorKind, ...] = get_args(ErrorKind)

SIGNALS = {
    "repeat": "Repeated call",
    "retry": "Retry",
    "error": "Tool error",
    **{f"error:{kind}": f"Tool error: {kind}" for kind in ERROR_KINDS},
    "crash": "Crashed",
    "truncated": "Truncated context",
    "slow": "Slow step",
    "long": "Long run",
    "thin": "Thin logs",
    "incomplete": "Incomplete record",
    "paused": "Paused for approval",
}
# These say nothing against the agent.
NO_TROUBLE = {"thin", "incomplete", "paused"}

# A bare number may be an amount or an id, so a status code counts only where it is announced as one.
_STATUS = r"(?:^|\b(?:http|status|code|error)\W{0,3})"
# The first that matches decides: "invalid token" is about permission, and not about arguments.
_ERROR_WORDS: dict[ErrorKind, str] = {
    "permission": _STATUS + r"40[13]\b|permission|forbidden|unauthori[sz]ed|not authori[sz]ed|authenticat"
    r"|access.?denied|not (?:allowed|permitted)|invalid (?:api.?key|token|credential)|权限|无权|未授权|禁止",
    "transient": _STATUS + r"(?:408|429|50[0234])\b|timed?.?out|deadline.?exceeded|rate.?limit|too many req"
    r"|temporar|try again|overloaded|connection.?(?:reset|abort|error)|service.?unavailable"
    r"|超时|限流|稍后|繁忙|暂时",
    "unavailable": _STATUS + r"(?:410|501)\b|unavailable|unreachable|connection.?refused|not.?implemented"
    r"|(?:unknown|no such) tool|\b(?:tool|command)\b.{0,60}not found|deprecated|disabled"
    r"|不可用|下线|停用|无法连接",
    "arguments": _STATUS + r"(?:40[04]|422)\b|invalid|validation|argument|parameter|missing|required|syntax"
    r"|malformed|bad.?request|not.?found|no such|does not (?:exist|add up)|must be|should be|not enough"
    r"|(?:type|value|key|jsondecode)error|参数|无效|缺少|格式|不存在|找不到|未找到",
}
_ERROR_MEANINGS = {
    "arguments": "The tool refused what it was given.",
    "permission": "The agent was not allowed to do this.",
    "unavailable": "The tool is missing or switched off.",
    "transient": "It might have worked a moment later.",
    "other": "The message does not fit a known kind.",
}
_ERROR_OPENING = 300
_CUT_ENDINGS = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_OVERFLOW = r"context.?(?:length|window)|prompt is too long|too many tokens|上下文.{0,6}(?:超|过长)"
_CUT_MARK = r"[\[(<（.…]\s*(?:\w+ ){0,4}truncated|已截断"
_TAIL = 60
_PAUSED = "The agent stopped to ask a person. That is no failure."
_NO_MESSAGE = {"error", "failed", "exception", "unknown error", "failed without a message", "the tool failed"}


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    why: str
    # Without one, it is about the run as a whole.
    step: Step | None = None


def error_kind(step: Step) -> ErrorKind:
    """A failed step's kind of error.

    It is the kind that it came with, else what its exception's name and message suggest.
    """
    if step.error_kind in ERROR_KINDS:
        return step.error_kind
    text = f"{step.error_kind or ''} {(step.error or '')[:_ERROR_OPENING]}".strip().lower()
    return next((kind for kind, words in _ERROR_WORDS.items() if re.search(words, text)), "other")


def find_signals(run: Run, steps: list[Step]) -> list[Signal]:
    """The signals that the run shows by itself. `steps` is all of its steps, in the order of the record."""
    found = [*_in_calls(steps)]
    found += [Signal("truncated", why, step) for step in steps if (why := _truncation(step))]
    found += [Signal("incomplete", step.reading_gap, step) for step in steps if step.reading_gap]
    found += [Signal("paused", _PAUSED, step) for step in _pauses(steps)]
    if run.reading_gap:
        found.append(Signal("incomplete", run.reading_gap))
    if run.error:
        found.append(Signal("crash", "The run ended in an error."))
    if why := _thinness(run, steps):
        found.append(Signal("thin", why))
    return _as_before_trimming(found, run.steps_trimmed.signals) if run.steps_trimmed else found


def reading_gaps(run: Run) -> list[str]:
    """What was cut short or not understood in the run's record, each once."""
    gaps = [step.reading_gap for step in all_steps(run.steps)]
    return list(dict.fromkeys(filter(None, [*gaps, run.reading_gap])))


def _pauses(steps: list[Step]) -> list[Step]:
    """The steps that stopped to ask, without the spans that only passed the pause on."""
    paused = [step for step in steps if step.awaits_approval]
    holders = {step.parent_id for step in paused} - {None}
    return [step for step in paused if step.id not in holders]


def _as_before_trimming(found: list[Signal], names: list[str]) -> list[Signal]:
    lost = sorted((SIGNALS.keys() & names) - {signal.name for signal in found})
    kept = [signal for signal in found if signal.name in names]
    return kept + [Signal(name, "Found before the steps were trimmed.") for name in lost]


def _in_calls(steps: list[Step]) -> Iterator[Signal]:
    made: set[tuple[str, bytes]] = set()
    failing: set[str] = set()
    for step in filter(is_agent_call, steps):
        # Calls whose arguments were not logged cannot be told apart.
        if step.input is not None:
            call = step.name, orjson.dumps(step.input, str, orjson.OPT_SORT_KEYS)
            if call in made:
                yield Signal("repeat", "The same tool was already called with the same arguments.", step)
            made.add(call)
        if step.name in failing:
            failing.remove(step.name)
            yield Signal("retry", "The previous call to this tool failed.", step)
        if step.error:
            failing.add(step.name)
            kind = error_kind(step)
            yield Signal(f"error:{kind}", _ERROR_MEANINGS[kind], step)


def _truncation(step: Step) -> str | None:
    if step.finish_reason and step.finish_reason.lower() in _CUT_ENDINGS:
        return "The model's reply stopped at its token limit."
    if step.error and re.search(_OVERFLOW, step.error[:_ERROR_OPENING].lower()):
        return "The prompt did not fit the model's context."
    if step.kind == "tool" and isinstance(step.output, str):
        tail = step.output[-_TAIL:].lower()
        if ("truncated" in tail or "截断" in tail) and re.search(_CUT_MARK, tail):
            return "The tool's result was cut short."
    return None


def _thinness(run: Run, steps: list[Step]) -> str | None:
    """Why the run's logs are thin, if they are.

    It never looks at the outcome, which it would give away in a blind audit.
    """
    if not steps:
        return "No steps were logged."
    if not any(step.input or step.output or step.reasoning or step.candidates for step in steps):
        return "No step has an input or an output."
    errors = [step.error for step in steps if step.error] + ([run.error] if run.error else [])
    if errors and all(error[:_TAIL].strip(" .").lower() in _NO_MESSAGE for error in errors):
        return "Something failed, and no error says what."
    return None
