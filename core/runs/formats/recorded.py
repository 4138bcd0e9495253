"""A run that was both recorded and traced. The record has the last word, and the spans say the rest.

Either may come first, and more of both later, so the two can always be told apart again.
"""

from collections.abc import Iterator

from core.runs.blinding import own_work
from core.runs.formats.costs import unpriced
from core.runs.formats.joining import as_one, changed, same_reply, sent_spans
from core.runs.formats.traces import NO_TASK, trace_run
from core.runs.formats.values import Json
from core.runs.model import Run, Step, check_step_count
from core.runs.tree import lies_within

_DERIVED = Run.model_fields.keys() - {"id", "origin", "steps"}
_COST = {"cost_usd", "cost_is_estimate"}
# A trial's run has been scored by the time that it is stored, so later spans must not change how it ended.
OPEN_IN_A_TRIAL = {*_COST, "model", "made_from_spans"}
# A step that was recorded by hand is compared with so many spans, lest a huge run take quadratic time.
_MOST_COMPARED = 200


def with_spans(record: Run, spans: list[Step]) -> Run:
    """The run that a record and the spans of its trace make."""
    if not spans:
        return record
    check_step_count(len(record.steps) + len(spans))
    record = unpriced(record).model_copy(update={"made_from_spans": None})
    by_hand = [_marked(step, number) for number, step in enumerate(record.steps, 1)]
    by_hand, spans = _each_call_once(_placed(by_hand, spans), spans)
    traced = trace_run(str(record.id), by_hand + spans, began=record.started_at)
    said = {name: value for name, value in _fields(record).items() if (name, value) != ("task", "")}
    taken = {name: value for name, value in _fields(traced).items() if _is_open(name, value, said)}
    if record.guidance_ids and record.origin != "trial":
        said["guidance_ids"] = [*dict.fromkeys(record.guidance_ids + (traced.guidance_ids or []))]
    steps = _in_recorded_order(traced.steps, by_hand)
    return record.model_copy(update=said | taken | {"steps": steps, "from_spans": sorted(taken)})


def record_of(run: Run) -> Run:
    """The run as it was recorded, without what its spans have added."""
    if run.from_spans is None or not run.made_from_spans:
        return run
    steps = [step.model_copy(update={"by_hand": None}) for step in sent_spans(run.steps) if step.by_hand]
    emptied = {name: "" if name == "task" else None for name in run.from_spans if name in _DERIVED}
    return run.model_copy(update=emptied | {"steps": steps, "from_spans": None})


def spans_of(run: Run) -> list[Step]:
    """The spans that a run was made of or has joined, as they were sent."""
    return [step for step in sent_spans(run.steps) if not step.by_hand] if run.made_from_spans else []


def _fields(run: Run) -> Json:
    return {name: value for name, value in run.__dict__.items() if value is not None and name != "steps"}


def _is_open(name: str, value: object, said: Json) -> bool:
    """Whether the record leaves it to the spans to say this."""
    if name in said or (said.get("origin") == "trial" and name not in OPEN_IN_A_TRIAL):
        return False
    if name == "error":  # An agent that has an answer got past the error.
        return "output" not in said
    return not (value == NO_TASK and "task" in said) and not (name in _COST and "cost_usd" in said)


def _marked(step: Step, number: int) -> Step:
    step = step.model_copy(update={"by_hand": True})
    return step if step.id else changed(step, id=str(number))


def _placed(by_hand: list[Step], spans: list[Step]) -> list[Step]:
    """The steps, each under the innermost span that it happened in, so that they are read in their turn."""
    holders = [span for span in own_work(spans) if span.kind == "span" and span.started_at]
    holders = sorted(holders, key=lambda span: (span.duration_s or 0, span.id))[-_MOST_COMPARED:]

    def placed(step: Step) -> Step:
        around = None if step.parent_id else next((one for one in holders if lies_within(step, one)), None)
        return changed(step, parent_id=around.id) if around else step

    return [placed(step) for step in by_hand]


def _each_call_once(by_hand: list[Step], spans: list[Step]) -> tuple[list[Step], list[Step]]:
    """Where a call was both recorded and traced, leave only one of the two as the call."""
    calls = sorted((span for span in spans if span.kind in ("llm", "tool")), key=_when)
    changes: dict[str | None, Step] = {}
    for step in (step for step in by_hand if step.kind in ("llm", "tool")):
        if twin := next(_twins(step, calls[:_MOST_COMPARED]), None):
            calls.remove(twin)
            # A tracer knows more of a model call, and the agent more of how its tool failed.
            changes |= as_one(twin, step) if step.kind == "llm" else as_one(step, twin)
    return [changes.get(step.id, step) for step in by_hand], [changes.get(span.id, span) for span in spans]


def _when(span: Step) -> tuple[str, str]:
    return str(span.started_at), str(span.id)


def _twins(step: Step, calls: list[Step]) -> Iterator[Step]:
    """The spans that may be of this same call, the likeliest first."""
    alike = [one for one in calls if one.kind == step.kind and (one.kind == "llm" or one.name == step.name)]
    yield from (one for one in alike if lies_within(one, step) or lies_within(step, one))
    if step.duration_s is None:  # It was recorded before or after the call, and not around it.
        yield from (one for one in alike if _says_the_same(step, one))


def _says_the_same(step: Step, span: Step) -> bool:
    if step.kind == "tool":
        return step.input is None or step.input == span.input
    tokens = (step.input_tokens, step.output_tokens)
    return same_reply(step, span) or (any(tokens) and tokens == (span.input_tokens, span.output_tokens))


def _in_recorded_order(steps: list[Step], by_hand: list[Step]) -> list[Step]:
    """The steps, with those by hand in their first order, by which a record that is sent again is matched."""
    places = {step.id: place for place, step in enumerate(by_hand)}
    own = iter(sorted((step for step in steps if step.by_hand), key=lambda step: places[step.id]))
    return [next(own) if step.by_hand else step for step in steps]
