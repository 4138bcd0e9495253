"""Langfuse's exports: a trace with its observations and scores, or a table of any one of the three."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field

from core.base.text import as_text
from core.runs.formats.attributes import Span, gather_lists
from core.runs.formats.langfuse_scores import read_score_columns, read_scores
from core.runs.formats.reading import Read, attempt, read_object, storable_object, within
from core.runs.formats.spans import span_step
from core.runs.formats.trace_outline import WHOLE_TRACE
from core.runs.formats.usage import SPAN_INPUT, SPAN_OUTPUT, SPAN_READ, SPAN_WRITTEN, langfuse_usage
from core.runs.formats.values import Json, as_list, as_object, filled, first, unpacked
from core.runs.model import Name, Time, check_step_count
from core.runs.records import Trace

# The blob storage export spells these in snake case.
_FIELDS = (
    "traceId parentObservationId observationId startTime endTime userId sessionId projectId statusMessage"
    " providedModelName modelParameters usageDetails costDetails totalCost dataType stringValue"
    " authorUserId createdAt updatedAt"
)
_CAMEL_CASE = {re.sub("([A-Z])", r"_\1", name).lower(): name for name in _FIELDS.split()}
_OF_THE_RUN = {
    "userId": "user.id",
    "sessionId": "session.id",
    "version": "langfuse.version",
    "release": "langfuse.release",
}


class _Observation(BaseModel):
    """The fields that place an observation. The rest is read leniently."""

    id: Name
    trace_id: Name = Field(alias="traceId")
    parent_id: str | None = Field(None, alias="parentObservationId")
    start: Time | None = Field(None, alias="startTime")
    end: Time | None = Field(None, alias="endTime")


def is_langfuse(record: Json) -> bool:
    record = _spelled(record)
    return _is_trace(record) or _is_observation(record) or _is_score(record) or _is_download(record)


def read_langfuse(source: Json, where: str) -> Iterator[Read]:
    record = _spelled(source)
    if _is_observation(record):
        yield read_object(where, _observed, record)
        step = record.get("id") if record.get("parentObservationId") else None
        yield from read_score_columns(record, record["traceId"], step, where)
    elif _is_score(record):
        yield from read_scores([record], where, numbered=False)
    elif _is_download(record):
        yield from _read_download(record, where)
    else:
        yield from _read_trace(record | as_object(record.get("trace")), record.get("observations"), where)


def _spelled(record: Json) -> Json:
    return {_CAMEL_CASE.get(key, key): value for key, value in record.items()}


def _is_trace(record: Json) -> bool:
    if "observations" in record:
        return isinstance(record.get("trace"), dict) or "timestamp" in record
    return {"id", "timestamp", "sessionId"} <= record.keys() and "traceId" not in record


def _is_observation(record: Json) -> bool:
    return {"traceId", "type", "startTime"} <= record.keys()


def _is_score(record: Json) -> bool:
    names_one = "traceId" in record or {"sessionId", "dataType"} <= record.keys()
    return names_one and {"name", "value", "source"} <= record.keys()


def _is_download(record: Json) -> bool:
    """Whether it is a trace as v4 downloads it, which has only observations and scores."""
    listed = as_list(record.get("observations"))[:1]
    return not _is_trace(record) and any(_is_observation(as_object(item)) for item in listed)


def _read_download(record: Json, where: str) -> Iterator[Read]:
    for number, item in enumerate(record["observations"], 1):
        yield read_object(within(where, f"observation {number}"), _observed, item)
    # The root observation stands for the trace, so its scores are the run's.
    roots = [
        item.get("id")
        for item in map(as_object, record["observations"])
        if not item.get("parentObservationId")
    ]
    scores = [
        score | {"observationId": None} if len(roots) == 1 and score.get("observationId") in roots else score
        for score in map(as_object, as_list(record.get("scores")))
    ]
    yield from read_scores(scores, where)


def _read_trace(trace: Json, listed: Any, where: str) -> Iterator[Read]:
    # A list of traces names only the ids of their observations and scores.
    observations = [
        item for item in as_list(listed or trace.get("observations")) if not isinstance(item, str)
    ]
    own = {key: value for key, value in trace.items() if key not in ("trace", "observations", "scores")}
    yield attempt(where, _trace, own, observations)
    scores = [score for score in as_list(trace.get("scores")) if isinstance(score, dict)]
    yield from read_scores([{"traceId": trace.get("id")} | score for score in scores], where)
    yield from read_score_columns(trace, trace.get("id"), None, where)


def _observed(record: Json) -> Trace:
    span = _span(record)
    return Trace(span.trace_id, [span_step(span)])


def _trace(source: Json, observations: list[Any]) -> Trace:
    """A trace's own fields as a span, with its observations. More of them may come in another file."""
    check_step_count(len(observations))
    trace = storable_object(source)
    place = {"id": WHOLE_TRACE, "traceId": trace.get("id"), "startTime": trace.get("timestamp")}
    own = {key: trace.get(key) for key in ("name", "input", "output", "totalCost", *_OF_THE_RUN)}
    whole = _span(own | place | {"type": WHOLE_TRACE, "metadata": _own_metadata(trace)})
    whole.attributes |= filled({key: unpacked(trace.get(key)) for key in ("tags", "environment")})
    spans = [_span({"traceId": trace.get("id")} | storable_object(item)) for item in observations]
    return Trace(whole.trace_id, [*map(span_step, [whole, *spans])])


def _payload(value: Any) -> Any:
    """An input or output, decoded. Langfuse stores JSON as text, and its export encodes that text again."""
    return unpacked(value) if value not in ("None", "null") else None


def _own_metadata(record: Json) -> Json:
    metadata = as_object(unpacked(record.get("metadata")))
    return {
        key: value
        for key, value in metadata.items()
        if key not in ("attributes", "resourceAttributes", "scope")
    }


def _span(record: Json) -> Span:
    place = _Observation.model_validate(filled(record))
    # An observation that came by OpenTelemetry keeps its span's attributes, which often say more.
    attributes = dict(as_object(unpacked(as_object(unpacked(record.get("metadata"))).get("attributes"))))
    output = _payload(record.get("output"))
    kind = as_text(record.get("type"))
    # Before Langfuse had a type for tools, LangChain's were spans that return a tool message.
    if as_object(output).get("type") == "tool" and kind != WHOLE_TRACE:
        kind = "TOOL"
    if kind in ("GENERATION", "TOOL"):
        attributes.setdefault("openinference.span.kind", "LLM" if kind == "GENERATION" else kind)
    else:
        attributes["langfuse.observation.type"] = kind.lower()
    attributes |= _usage(record) | filled(
        {
            "input.value": _payload(record.get("input")),
            "output.value": output,
            "llm.model_name": first(filled(record), "model", "providedModelName"),
            "llm.invocation_parameters": record.get("modelParameters"),
            "llm.cost.total": _cost(record),
            "metadata": _own_metadata(record),
        }
        | {name: record.get(key) for key, name in _OF_THE_RUN.items()}
    )
    gather_lists(attributes)
    duration_s = (place.end - place.start).total_seconds() if place.start and place.end else -1
    return Span(
        place.trace_id,
        place.id,
        place.parent_id,
        as_text(record.get("name")),
        place.start,
        duration_s if duration_s >= 0 else None,
        as_text(record.get("statusMessage")) if record.get("level") == "ERROR" else None,
        attributes,
    )


def _usage(record: Json) -> Json:
    """The tokens, as a span's attributes."""
    usage = langfuse_usage(as_object(unpacked(record.get("usageDetails") or record.get("usage"))))
    found = {
        SPAN_INPUT[0]: usage.input or record.get("inputUsage"),
        SPAN_OUTPUT[0]: usage.output or record.get("outputUsage"),
        SPAN_READ[0]: usage.cache_read,
        SPAN_WRITTEN[0]: usage.cache_written,
    }
    return {key: count for key, count in found.items() if count}


def _cost(record: Json) -> float | None:
    """The cost, which tables give as text."""
    given = first(filled(record), "totalCost", "calculatedTotalCost")
    try:
        cost = float(given or as_object(unpacked(record.get("costDetails"))).get("total") or 0)
    except (TypeError, ValueError):
        return None
    return cost if 0 < cost < 1e9 else None
