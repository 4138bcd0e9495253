"""A trace as a run. Spans come in any order, so the run is derived anew from all that have come."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from pydantic import ValidationError

from core.base.errors import VetloopError
from core.base.text import as_text
from core.runs.formats.atif_segments import is_segment, segments_run
from core.runs.formats.attributes import Span, gather_lists
from core.runs.formats.costs import cost_of
from core.runs.formats.evaluations import take_scores
from core.runs.formats.joining import count_calls_once, join_logs
from core.runs.formats.reading import Read, rejection, within
from core.runs.formats.rebuilding import with_tool_steps
from core.runs.formats.run_fields import run_of, settled
from core.runs.formats.spans import span_step
from core.runs.formats.trace_outline import Outline, is_whole_trace
from core.runs.formats.values import Json, as_object, filled, first, unpacked
from core.runs.limits import MAX_STEPS
from core.runs.model import LONGEST_NAME, Run, Step
from core.runs.records import Record, Rejected, Trace
from core.runs.tree import end_of, lies_within, start_of

_VERSIONS = ("gen_ai.agent.version", "langfuse.version", "langfuse.release", "service.version")
_OF_THE_RUN = {"vetloop.task", "vetloop.features", *_VERSIONS}
# The span with which the SDK starts a trace.
_SDK_SPAN = "vetloop.run"
_NO_ROOM = "The run has too many steps for all its tool calls to be rebuilt from the prompts."
NO_TASK = "No span says what was asked. Let the tracer record messages, or set vetloop.task."


def read_spans(spans: Iterable[Span | Rejected], where: str) -> Iterator[Read]:
    """A record for each trace among the spans, and then one for each score that they carry."""
    traces: dict[str, list[Step]] = {}
    scores: list[Record] = []
    for span in spans:
        if isinstance(span, Rejected):
            yield span
            continue
        try:
            span.trace_id = run_of(span)
            span.headless = gather_lists(span.attributes)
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


def trace_run(trace_id: str, steps: list[Step], *, began: datetime | None = None) -> Run:
    """The run that a trace's spans make. The same spans give the same run, whatever their order.

    `began` is when the run began by its own record, if it has one.
    """
    if steps and all(map(is_segment, steps)):
        return segments_run(trace_id, steps)
    ordered, rebuilt = with_tool_steps(count_calls_once(join_logs(sorted(steps, key=_outermost_first))))
    room = max(MAX_STEPS - len(ordered), 0)
    outline, said = Outline(_agents_spans(ordered, began)), _said_of_the_run(ordered)
    whole = [*filter(is_whole_trace, ordered[:1])]
    # A Langfuse trace's own time is when it was first reported, so its observations know better.
    timed = [step for step in ordered[len(whole) :] if step.started_at] or [
        step for step in whole if step.started_at
    ]
    start = min((step.started_at for step in timed if step.started_at), default=None)
    task = as_text(said.get("vetloop.task")) or outline.task()
    if not task and all(step.background_span for step in ordered):
        task = next((step.name for step in ordered), "") or trace_id
    run = {
        "id": trace_id,
        "task": task,
        "features": as_object(unpacked(said.get("vetloop.features"))) or None,
        "version": as_text(first(said, *_VERSIONS))[:LONGEST_NAME] or None,
        "model": next((step.model[:LONGEST_NAME] for step in outline.calls if step.model), None),
        "started_at": start,
        "duration_s": start and round(max(map(end_of, timed)) - start.timestamp(), 6),
        "output": outline.answer(),
        "error": outline.crash(),
        "steps": sorted(rebuilt[:room] + ordered, key=_place) if rebuilt else ordered,
        "made_from_spans": True,
        "reading_gap": _NO_ROOM if len(rebuilt) > room else None if task else NO_TASK,
    }
    cost = cost_of([step for step in ordered if step.kind == "llm"], None, start)
    for span in whole:
        extras = {key: (span.attributes or {}).get(key) for key in ("tags", "environment", "metadata")}
        run |= filled(extras | {"name": span.name})
        cost = cost or cost_of(whole, None, start)
    return Run.model_validate(run | cost | _run_fields(ordered))


def may_grow(step: Step) -> bool:
    """Whether a step stands for a record that its tool goes on writing, unlike a span, which has ended."""
    return is_whole_trace(step) or is_segment(step)


def _agents_spans(ordered: list[Step], began: datetime | None) -> list[Step]:
    """The spans as the agent alone would have traced them, without those that a recorded run lies in."""
    spans = [step for step in ordered if not step.by_hand]
    if began is None:
        return spans
    inside = [step for step in spans if start_of(step) >= began.timestamp() and step.name != _SDK_SPAN]
    if not (work := [step for step in inside if not step.background_span]):
        return spans
    top = min(work, key=lambda step: (start_of(step), -(step.duration_s or 0)))
    if top.kind != "span" or not all(lies_within(step, top) for step in work):
        return inside
    return [top.model_copy(update={"parent_id": None}), *(step for step in inside if step is not top)]


def _place(step: Step) -> tuple[bool, bool, float]:
    return not is_whole_trace(step), step.parent_id is not None, start_of(step)


def _outermost_first(step: Step) -> tuple[object, ...]:
    return _place(step), -(step.duration_s or 0), step.id or ""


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
        outcomes = [(end_of(step), own["outcome"]) for step, own in telling if "outcome" in own]
        fields["outcome"] = max(outcomes, key=lambda ending: ending[0])[1]
    if "guidance_ids" in fields:
        fields["guidance_ids"] = list({id: None for _, own in telling for id in own.get("guidance_ids", ())})
    return settled(fields)
