"""OTLP trace exports, as protobuf and as JSON."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtoSpan

from core.base.errors import InvalidError, VetloopError
from core.base.text import as_text
from core.runs.formats.attributes import Event, Span
from core.runs.formats.otlp_values import (
    Resource,
    json_attributes,
    json_id,
    json_records,
    json_time,
    objects,
    proto_attributes,
    span_ids,
    times,
)
from core.runs.formats.reading import Read, rejection, storable_object, within
from core.runs.formats.traces import read_spans
from core.runs.formats.values import Json, as_object, first, parse_body, storable_text
from core.runs.limits import BATCH_BYTES
from core.runs.records import Rejected
from db.bulk import chunks

# Tempo calls them batches.
SPAN_GROUPS = ("resourceSpans", "resource_spans", "batches")
_ERROR = 2
_SPANS_AT_ONCE = 1000
# The flags that say that it is known whether the parent is remote, and that it is.
_REMOTE_PARENT = 0x300


def read_otlp(body: bytes, *, as_json: bool) -> Iterator[Read]:
    """An export's traces, then their evaluation scores.

    Raises InvalidError, at once, if the request is malformed.
    """
    if as_json:
        return read_otlp_json(parse_body(body), "")
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise InvalidError("not a protobuf ExportTraceServiceRequest") from None
    spans = _proto_spans(request)
    parts: Iterable[Iterable[Span | Rejected]] = (
        chunks(spans, _SPANS_AT_ONCE) if len(body) > BATCH_BYTES else [spans]
    )
    return (record for some in parts for record in read_spans(some, ""))


def read_otlp_json(export: Any, where: str) -> Iterator[Read]:
    scopes = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
    spans = json_records(export, groups=SPAN_GROUPS, scopes=scopes, records=("spans",))
    return read_spans(_json_spans(spans, where), where)


def _proto_spans(request: ExportTraceServiceRequest) -> Iterator[Span | Rejected]:
    number = 0
    for group in request.resource_spans:
        resource = Resource(proto_attributes(group.resource.attributes, {}))
        for scope in group.scope_spans:
            for span in scope.spans:
                number += 1
                try:
                    yield _proto_span(span, resource)
                except VetloopError as error:
                    yield rejection(f"span {number}", error)


def _proto_span(span: ProtoSpan, resource: Resource) -> Span:
    trace_id, span_id, parent_id = span_ids(span.trace_id, span.span_id, span.parent_span_id)
    started_at, duration_s = times(span.start_time_unix_nano, span.end_time_unix_nano)
    status, remote = span.status, _is_remote(parent_id, span.flags)
    return Span(
        trace_id,
        span_id,
        parent_id,
        storable_text(span.name),
        started_at,
        duration_s,
        storable_text(status.message) if status.code == _ERROR else None,
        # A slice is a list, which is faster to iterate than protobuf's container.
        proto_attributes(span.attributes[:], resource.attributes(outermost=remote or not parent_id)),
        [Event(storable_text(e.name), proto_attributes(e.attributes, {})) for e in span.events[:]],
        span.dropped_attributes_count > 0,
        remote,
        span.trace_state,
    )


def _is_remote(parent_id: str | None, flags: object) -> bool:
    return bool(parent_id) and isinstance(flags, int) and flags & _REMOTE_PARENT == _REMOTE_PARENT


def _json_spans(spans: list[tuple[Json, Resource]], where: str) -> Iterator[Span | Rejected]:
    for number, (span, resource) in enumerate(spans, 1):
        try:
            yield _json_span(storable_object(span), resource)
        except VetloopError as error:
            yield rejection(within(where, f"span {number}"), error)


def _json_span(span: Json, resource: Resource) -> Span:
    trace_id, span_id, parent_id = span_ids(
        json_id(span, "traceId", "trace_id"),
        json_id(span, "spanId", "span_id"),
        json_id(span, "parentSpanId", "parent_span_id"),
    )
    started_at, duration_s = times(
        json_time(span, "startTimeUnixNano", "start_time_unix_nano"),
        json_time(span, "endTimeUnixNano", "end_time_unix_nano"),
    )
    status = as_object(span.get("status"))
    failed = status.get("code") in (_ERROR, str(_ERROR), "STATUS_CODE_ERROR", "ERROR")
    remote = _is_remote(parent_id, span.get("flags"))
    return Span(
        trace_id,
        span_id,
        parent_id,
        as_text(span.get("name")),
        started_at,
        duration_s,
        as_text(status.get("message")) if failed else None,
        resource.attributes(outermost=remote or not parent_id) | json_attributes(span),
        [Event(as_text(event.get("name")), json_attributes(event)) for event in objects(span, "events")],
        first(span, "droppedAttributesCount", "dropped_attributes_count") not in (None, 0, "0"),
        remote,
        as_text(first(span, "traceState", "trace_state")),
    )
