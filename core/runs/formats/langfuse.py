"""Langfuse's exports: a trace with its observations and scores, or a table of any one of the three."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from core.base.errors import VetloopError
from core.base.text import as_text
from core.runs.formats.attributes import Span, gather_lists
from core.runs.formats.payloads import answer_in, question_in
from core.runs.formats.reading import Read, attempt, read_object, rejection, storable_object, within
from core.runs.formats.scores import read_value
from core.runs.formats.spans import span_step
from core.runs.formats.traces import trace_run
from core.runs.formats.values import Json, as_list, as_object, filled, first, unpacked
from core.runs.model import Name, Run, Score, Step, Time, check_step_count
from core.runs.records import Record, Trace


class _Observation(BaseModel):
    """The fields that place an observation. The rest is read leniently."""

    id: Name
    trace_id: Name = Field(alias="traceId")
    parent_id: str | None = Field(None, alias="parentObservationId")
    start: Time | None = Field(None, alias="startTime")
    end: Time | None = Field(None, alias="endTime")


def is_langfuse(record: Json) -> bool:
    return _is_trace(record) or _is_observation(record) or _is_score(record)


def read_langfuse(record: Json, where: str) -> Iterator[Read]:
    if _is_observation(record):
        try:
            span = _span(storable_object(record))
            yield Record(where, Trace(span.trace_id, [span_step(span)]))
        except (ValidationError, VetloopError) as error:
            yield rejection(where, error)
    elif _is_score(record):
        yield read_object(where, _score, record)
    else:
        trace = record | as_object(record.get("trace"))
        observations = as_list(record.get("observations") or trace.get("observations"))
        yield attempt(where, _run, trace, observations)
        for number, score in enumerate(as_list(trace.get("scores")), 1):
            # A list of traces names only the ids of their scores.
            if isinstance(score, dict) and score.get("dataType") not in ("CATEGORICAL", "TEXT", "CORRECTION"):
                yield read_object(
                    within(where, f"score {number}"), _score, {"traceId": trace.get("id")} | score
                )


def _is_trace(record: Json) -> bool:
    if "observations" in record:
        return isinstance(record.get("trace"), dict) or "timestamp" in record
    return {"id", "timestamp", "sessionId"} <= record.keys() and "traceId" not in record


def _is_observation(record: Json) -> bool:
    return {"traceId", "type", "startTime"} <= record.keys()


def _is_score(record: Json) -> bool:
    return {"traceId", "name", "value", "source"} <= record.keys()


def _run(source: Json, observations: list[Any]) -> Run:
    check_step_count(len(observations))
    trace = storable_object(
        {key: value for key, value in source.items() if key not in ("trace", "observations")}
    )
    steps: list[Step] = [
        span_step(_span({"traceId": trace.get("id")} | storable_object(item)))
        for item in observations
        if not isinstance(item, str)
    ]
    derived = trace_run(as_text(trace.get("id")), steps)
    given, answered = _payload(trace.get("input")), _payload(trace.get("output"))
    own = {
        "task": question_in(given) or (None if steps else as_text(given) or trace.get("name")),
        "output": answer_in(answered) or (None if steps else answered),
        "conversation_id": trace.get("sessionId"),
        "user": trace.get("userId"),
        "version": trace.get("version") or trace.get("release"),
        "started_at": derived.started_at or trace.get("timestamp"),
        "name": trace.get("name"),
        "tags": trace.get("tags"),
        "environment": trace.get("environment"),
        "metadata": _own_metadata(trace),
    }
    return Run.model_validate(dict(derived) | filled(own))


def _payload(value: Any) -> Any:
    """An input or output, decoded. Langfuse stores JSON as text, and its export encodes that text again."""
    return unpacked(value) if value != "None" else None


def _own_metadata(record: Json) -> Json:
    metadata = as_object(unpacked(record.get("metadata")))
    return {
        key: value
        for key, value in metadata.items()
        if key not in ("attributes", "resourceAttributes", "scope")
    }


def _span(record: Json) -> Span:
    place = _Observation.model_validate(record)
    # An observation that came by OpenTelemetry keeps its span's attributes, which often say more.
    attributes = dict(as_object(unpacked(as_object(unpacked(record.get("metadata"))).get("attributes"))))
    usage = as_object(record.get("usageDetails")) or as_object(record.get("usage"))
    output = _payload(record.get("output"))
    kind = as_text(record.get("type"))
    # Before Langfuse had a type for tools, LangChain's were spans that return a tool message.
    if as_object(output).get("type") == "tool":
        kind = "TOOL"
    if kind in ("GENERATION", "TOOL"):
        attributes.setdefault("openinference.span.kind", "LLM" if kind == "GENERATION" else kind)
    elif kind == "EVALUATOR":  # Blind audits and the judge go by this to hide its verdict.
        attributes["langfuse.observation.type"] = "evaluator"
    attributes |= filled(
        {
            "input.value": _payload(record.get("input")),
            "output.value": output,
            "llm.model_name": first(record, "model", "providedModelName"),
            "llm.invocation_parameters": record.get("modelParameters"),
            "llm.token_count.prompt": record.get("inputUsage") or usage.get("input") or None,
            "llm.token_count.completion": record.get("outputUsage") or usage.get("output") or None,
            "llm.cost.total": first(record, "totalCost", "calculatedTotalCost") or None,
            "metadata": _own_metadata(record),
        }
    )
    gather_lists(attributes)
    duration_s = (place.end - place.start).total_seconds() if place.start and place.end else -1
    return Span(
        place.trace_id,
        place.id,
        place.parent_id or None,
        as_text(record.get("name")),
        place.start,
        duration_s if duration_s >= 0 else None,
        as_text(record.get("statusMessage")) if record.get("level") == "ERROR" else None,
        attributes,
    )


def _score(record: Json) -> Score:
    by_hand = record.get("source") == "ANNOTATION"
    # A score sent through the API may be anyone's, so it earns trust as a judge's must.
    rater = record.get("authorUserId") if by_hand else f"langfuse-{as_text(record.get('source')).lower()}"
    score = {
        "id": record.get("id"),
        "run_id": record.get("traceId"),
        "dimension": record.get("name"),
        "source": "human" if by_hand else "judge",
        "rater": rater,
        "value": read_value(record.get("stringValue") or record.get("value")),
        "reason": record.get("comment"),
        "step": record.get("observationId"),
        "at": record.get("timestamp"),
    }
    return Score.model_validate(filled(score))
