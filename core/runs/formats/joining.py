"""What the spans of a trace say about one another. Each change can be undone, since more spans may come."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from core.runs.formats.spans import is_agent
from core.runs.formats.values import as_list, as_object, filled
from core.runs.model import Step
from core.runs.tree import lies_within, start_of

# The id of a step that was made from log records begins with this.
LOG_ID = "log-"
_LOGS = "logs"
_OF_A_CALL = ("input", "output", "reasoning", "model", "input_tokens", "output_tokens", "finish_reason")
_NO_CALL = {"kind": "span", "input_tokens": None, "output_tokens": None}


def changed(span: Step, **fields: Any) -> Step:
    """A copy of the span with these fields, which remembers what they were."""
    before = {name: getattr(span, name) for name in fields}
    return span.model_copy(update=fields | {"span_as_sent": before | (span.span_as_sent or {})})


def sent_spans(steps: list[Step]) -> Iterator[Step]:
    """A trace's spans and logs as they were sent, from the steps that were made of them."""
    for step in steps:
        if step.span_as_sent:
            fields = dict(step.span_as_sent)
            yield from map(Step.model_validate, fields.pop(_LOGS, ()))
            yield step.model_copy(update=fields | {"span_as_sent": None})
        elif not step.rebuilt_from:
            yield step


def join_logs(ordered: list[Step]) -> list[Step]:
    """Move the messages that came as logs into their spans. Until its span comes, a log is a step."""
    logs = defaultdict(list)
    for step in ordered:
        if (step.id or "").startswith(LOG_ID):
            logs[step.parent_id].append(step)
    if not logs:
        return ordered
    joined = {log.id for step in ordered for log in logs.get(step.id, ())}
    return [
        _with_logs(step, logs[step.id]) if step.id in logs else step
        for step in ordered
        if step.id not in joined
    ]


def count_calls_once(ordered: list[Step]) -> list[Step]:
    """Where two instrumentations traced one model call, leave only one of the spans as the call."""
    calls = [step for step in ordered if step.kind == "llm"]
    # Calls of one name under one parent come from one instrumentation.
    if len({(call.name, call.parent_id) for call in calls}) < 2:
        return ordered
    by_id = {step.id: step for step in ordered}
    inside = defaultdict(list)
    for call in calls:
        if outer := _call_around(call, by_id):
            inside[outer.id].append(call.id)
    for outer_id, inner_ids in inside.items():  # Outermost first, so that a third span inherits too.
        outer, inner = by_id[outer_id], [by_id[one] for one in inner_ids]
        if len(inner) == 1 and _may_be_one_call(outer, inner[0]):
            by_id |= as_one(inner[0], outer)
        elif len(inner) > 1 and any(map(_has_usage, inner)):
            by_id[outer_id] = changed(outer, **_NO_CALL)
    # LangChain's tracer does not tell the client's of its spans, so the two stand side by side.
    for pair in pairwise(sorted((call for call in calls if by_id[call.id].kind == "llm"), key=start_of)):
        outer, twin = (by_id[call.id] for call in pair)
        if (
            outer.kind == "llm"
            and outer.name != twin.name
            and lies_within(twin, outer)
            and same_reply(outer, twin)
        ):
            by_id |= as_one(outer, twin)
    return [by_id[step.id] for step in ordered]


def as_one(kept: Step, twin: Step) -> dict[str | None, Step]:
    """The span that stays the call, with whatever only its twin has, and the twin as a plain span."""
    lacking = filled({name: getattr(twin, name) for name in _OF_A_CALL if getattr(kept, name) is None})
    if (twin.attributes or {}).keys() - (kept.attributes or {}).keys():
        lacking["attributes"] = (twin.attributes or {}) | (kept.attributes or {})
    return {kept.id: changed(kept, **lacking) if lacking else kept, twin.id: changed(twin, **_NO_CALL)}


def same_reply(one: Step, other: Step) -> bool:
    def said(step: Step) -> Any:
        calls = [
            call for message in as_list(step.output) for call in as_list(as_object(message).get("tool_calls"))
        ]
        return [(call.get("name"), call.get("arguments")) for call in map(as_object, calls)] or step.output

    return one.output is not None and said(one) == said(other)


def _with_logs(span: Step, logs: list[Step]) -> Step:
    said = {name: getattr(log, name) for log in logs for name in _OF_A_CALL if getattr(log, name) is not None}
    # An exporter may cut its batch between any two messages of a prompt.
    said["input"] = [message for log in logs for message in as_list(log.input)] or said.get("input")
    said["reading_gap"] = next((log.reading_gap for log in logs if log.reading_gap), None)
    lacking = filled({name: value for name, value in said.items() if getattr(span, name) is None})
    if span.background_span:
        lacking |= {"kind": "llm", "background_span": None}
    joined = changed(span, **lacking)
    sent = [log.model_dump(mode="json", exclude_none=True) for log in logs]
    joined.span_as_sent = (joined.span_as_sent or {}) | {_LOGS: sent}
    return joined


def _call_around(step: Step, by_id: dict[str | None, Step]) -> Step | None:
    """The model call that holds this one. A call inside a tool or another agent is a call of its own."""
    outer = step
    for _ in range(8):  # Only a few wrappers ever lie between, and parents may form a circle.
        if outer.parent_id is None or (outer := by_id.get(outer.parent_id, step)) is step:
            return None
        if outer.kind != "span" or outer.parent_id is None or is_agent(outer):
            break
    return outer if outer.kind == "llm" else None


def _may_be_one_call(outer: Step, inner: Step) -> bool:
    # Tracers disagree on whether cached input counts, and on thinking, but seldom on both.
    same = outer.input_tokens == inner.input_tokens or outer.output_tokens == inner.output_tokens
    return same or same_reply(outer, inner) or not (_has_usage(outer) and _has_usage(inner))


def _has_usage(step: Step) -> bool:
    return bool(step.input_tokens or step.output_tokens)
