"""A trace as a run. Spans come in any order, so the run is derived anew from all that have come."""

from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import ValidationError

from core.base.errors import VetloopError
from core.base.text import as_text
from core.runs.blinding import own_work
from core.runs.formats.attributes import Span, gather_lists
from core.runs.formats.evaluations import take_scores
from core.runs.formats.payloads import answer_in, find_messages, question_in
from core.runs.formats.reading import Read, rejection, within
from core.runs.formats.spans import span_step
from core.runs.formats.values import Json, as_object, first, unpacked
from core.runs.model import LONGEST_NAME, Run, Step
from core.runs.records import Record, Rejected, Trace

_COSTS = ("llm.cost.total", "gen_ai.usage.cost", "operation.cost")
_VERSIONS = ("gen_ai.agent.version", "service.version")
_OF_THE_RUN = {"vetloop.task", "vetloop.features", *_VERSIONS}


def read_spans(spans: Iterable[Span | Rejected], where: str) -> Iterator[Read]:
    """A record for each trace among the spans, and then one for each score that they carry."""
    traces: dict[str, list[Step]] = {}
    scores: list[Record] = []
    for span in spans:
        if isinstance(span, Rejected):
            yield span
            continue
        try:
            gather_lists(span.attributes)
            found = take_scores(span)
            step = span_step(span)
        except (ValidationError, VetloopError) as error:
            yield rejection(within(where, f"span {span.id}"), error)
            continue
        traces.setdefault(span.trace_id, []).append(step)
        scores += [Record(within(where, f"span {span.id}"), score) for score in found]
    for trace_id, steps in traces.items():
        yield Record(within(where, f"trace {trace_id}"), Trace(trace_id, steps))
    yield from scores


def trace_run(trace_id: str, steps: list[Step]) -> Run:
    """The run that a trace's steps make. The same steps give the same run, whatever their order."""
    ordered = sorted(steps, key=_outermost_first)
    root = ordered[0] if ordered and ordered[0].parent_id is None else None
    said = _said_of_the_run(ordered)
    timed = [step for step in ordered if step.started_at]
    start = min((step.started_at for step in timed if step.started_at), default=None)
    calls = [step for step in ordered if step.kind == "llm"]
    run = {
        "id": trace_id,
        "task": as_text(said.get("vetloop.task")) or _task(ordered) or trace_id,
        "features": as_object(unpacked(said.get("vetloop.features"))) or None,
        "version": as_text(first(said, *_VERSIONS))[:LONGEST_NAME] or None,
        "model": next((step.model[:LONGEST_NAME] for step in calls if step.model), None),
        "started_at": start,
        "duration_s": start and round(max(map(_end, timed)) - start.timestamp(), 6),
        "cost_usd": _cost(calls),
        "output": _output(own_work(ordered), root),
        "error": root and root.error,
        "steps": ordered,
    }
    return Run.model_validate(run | _run_fields(ordered))


def _outermost_first(step: Step) -> tuple[bool, float, float, str]:
    return step.parent_id is not None, _start(step), -(step.duration_s or 0), step.id or ""


def _start(step: Step) -> float:
    return step.started_at.timestamp() if step.started_at else 0.0


def _end(step: Step) -> float:
    return _start(step) + (step.duration_s or 0)


def _said_of_the_run(ordered: list[Step]) -> Json:
    said: Json = {}
    for step in reversed(ordered):
        if step.attributes and not _OF_THE_RUN.isdisjoint(step.attributes):
            said |= step.attributes
    return said


def _run_fields(ordered: list[Step]) -> Json:
    """The run's fields, as its spans report them.

    The outermost span decides, but the outcome is the last one reported, and guidance adds up.
    """
    fields: Json = {}
    telling = [(step, step.run_fields) for step in ordered if step.run_fields]
    for _, own in reversed(telling):
        fields |= own
    if "outcome" in fields:
        outcomes = [(_end(step), own["outcome"]) for step, own in telling if "outcome" in own]
        fields["outcome"] = max(outcomes, key=lambda ending: ending[0])[1]
    if "guidance_ids" in fields:
        fields["guidance_ids"] = list({id: None for _, own in telling for id in own.get("guidance_ids", ())})
    return fields


def _task(ordered: list[Step]) -> str:
    """What was asked; failing that, the outermost input as it is, or the outermost name."""
    for step in ordered:
        if step.kind == "message" and step.role == "user" and step.output:
            return as_text(step.output)
        if step.kind != "tool" and (question := question_in(step.input)):
            return question
    return next((as_text(step.input or None) or step.name for step in ordered), "")


def _output(ordered: list[Step], root: Step | None) -> Any:
    """The root's answer; failing that, the last answer given inside it."""
    if root and root.output is not None and root.kind != "tool":
        if answer := answer_in(root.output):
            return answer
        if not find_messages(root.output)[0]:
            return root.output
    latest_first = sorted(ordered, key=_end, reverse=True)
    replies = [step for step in latest_first if step.kind == "llm" or step.role == "assistant"]
    # A span that does not hold the last reply returns something else, such as a prompt or a route.
    around = [
        step
        for step in latest_first
        if step.kind == "span"
        and all(_start(step) <= _start(last) <= _end(last) <= _end(step) for last in replies[:1])
    ]
    return next(filter(None, (answer_in(step.output) for step in around + replies)), None)


def _cost(calls: list[Step]) -> float | None:
    costs = [first(step.attributes, *_COSTS) for step in calls if step.attributes]
    return sum(cost for cost in costs if isinstance(cost, int | float) and 0 < cost < 1e9) or None
