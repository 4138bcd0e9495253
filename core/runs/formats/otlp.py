"""OTLP trace exports, as protobuf and as JSON."""

import base64
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtoSpan

from core.base.errors import InvalidError, VetloopError
from core.base.text import as_text
from core.runs.formats.attributes import Event, Span
from core.runs.formats.reading import Read, rejection, storable_object, within
from core.runs.formats.traces import read_spans
from core.runs.formats.values import Json, as_object, first, parse_body, storable, storable_text
from core.runs.records import Rejected

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERROR = 2
_HEX_ID = re.compile(r"[0-9a-f]{16}|[0-9a-f]{32}")
_SHARED_PREFIXES = ("vetloop.", "service.version", "session.id", "user.id")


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
    return read_spans(_proto_spans(request), "")


def read_otlp_json(export: Any, where: str) -> Iterator[Read]:
    if not isinstance(export, dict):
        raise InvalidError("an OTLP export should be an object with resourceSpans")
    spans = []
    for group in _objects(export, "resourceSpans", "resource_spans"):
        resource = _Resource(_json_attributes(storable_object(group.get("resource") or {})))
        for scope in _objects(group, "scopeSpans", "scope_spans", "instrumentationLibrarySpans"):
            spans += [(span, resource) for span in _objects(scope, "spans")]
    return read_spans(_json_spans(spans, where), where)


class _Resource:
    """A resource's attributes, to be shared out among its spans.

    What describes the process goes on the root alone, and what describes the run on every span.
    """

    def __init__(self, attributes: Json) -> None:
        self._all = attributes
        self._shared = {key: value for key, value in attributes.items() if key.startswith(_SHARED_PREFIXES)}

    def attributes(self, parent_id: str | None) -> Json:
        return dict(self._shared if parent_id else self._all)


def _times(start_ns: int, end_ns: int) -> tuple[datetime | None, float | None]:
    if not start_ns:
        return None, None
    started_at = _EPOCH + timedelta(0, 0, start_ns // 1000)
    return started_at, (end_ns - start_ns) // 1000 / 1e6 if end_ns >= start_ns else None


def _id(raw: bytes, name: str, sizes: tuple[int, ...]) -> str:
    if len(raw) not in sizes or not any(raw):
        raise InvalidError(f"the {name} should be {sizes[0]} bytes, not all zero")
    return raw.hex()


def _ids(trace_id: bytes, span_id: bytes, parent_id: bytes) -> tuple[str, str, str | None]:
    # Older tracers have 8-byte trace ids, and some JSON exporters write UUIDs for spans.
    parent = parent_id.hex() if any(parent_id) else None
    return _id(trace_id, "trace id", (16, 8)), _id(span_id, "span id", (8, 16)), parent


def _proto_spans(request: ExportTraceServiceRequest) -> Iterator[Span | Rejected]:
    number = 0
    for group in request.resource_spans:
        resource = _Resource(_proto_attributes(group.resource.attributes, {}))
        for scope in group.scope_spans:
            for span in scope.spans:
                number += 1
                try:
                    yield _proto_span(span, resource)
                except VetloopError as error:
                    yield rejection(f"span {number}", error)


def _proto_span(span: ProtoSpan, resource: _Resource) -> Span:
    trace_id, span_id, parent_id = _ids(span.trace_id, span.span_id, span.parent_span_id)
    started_at, duration_s = _times(span.start_time_unix_nano, span.end_time_unix_nano)
    status = span.status
    return Span(
        trace_id,
        span_id,
        parent_id,
        storable_text(span.name),
        started_at,
        duration_s,
        storable_text(status.message) if status.code == _ERROR else None,
        # A slice is a list, which is faster to iterate than protobuf's container.
        _proto_attributes(span.attributes[:], resource.attributes(parent_id)),
        [Event(storable_text(e.name), _proto_attributes(e.attributes, {})) for e in span.events[:]],
        span.dropped_attributes_count > 0,
    )


def _proto_attributes(pairs: Iterable[KeyValue], into: Json) -> Json:
    # This loop is most of the cost of a span, so it tries the commonest types before asking for the type.
    for pair in pairs:
        key, value = pair.key, pair.value
        if text := value.string_value:
            content: Any = storable_text(text) if "\\" in text or "\0" in text else text
        else:
            content = value.int_value or _proto_value(value)
        into[storable_text(key) if "\0" in key else key] = content
    return into


def _proto_value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_proto_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _proto_attributes(value.kvlist_value.values, {})
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
        case field:
            return storable(getattr(value, field))


def _objects(holder: Json, *keys: str) -> list[Json]:
    items = first(holder, *keys)
    if items is None:
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InvalidError(f"{keys[0]} should be an array of objects")
    return items


def _json_spans(spans: list[tuple[Json, _Resource]], where: str) -> Iterator[Span | Rejected]:
    for number, (span, resource) in enumerate(spans, 1):
        try:
            yield _json_span(storable_object(span), resource)
        except VetloopError as error:
            yield rejection(within(where, f"span {number}"), error)


def _json_span(span: Json, resource: _Resource) -> Span:
    trace_id, span_id, parent_id = _ids(
        _json_id(span, "traceId", "trace_id"),
        _json_id(span, "spanId", "span_id"),
        _json_id(span, "parentSpanId", "parent_span_id"),
    )
    started_at, duration_s = _times(
        _json_time(span, "startTimeUnixNano", "start_time_unix_nano"),
        _json_time(span, "endTimeUnixNano", "end_time_unix_nano"),
    )
    status = as_object(span.get("status"))
    failed = status.get("code") in (_ERROR, str(_ERROR), "STATUS_CODE_ERROR", "ERROR")
    return Span(
        trace_id,
        span_id,
        parent_id,
        as_text(span.get("name")),
        started_at,
        duration_s,
        as_text(status.get("message")) if failed else None,
        resource.attributes(parent_id) | _json_attributes(span),
        [Event(as_text(event.get("name")), _json_attributes(event)) for event in _objects(span, "events")],
        bool(first(span, "droppedAttributesCount", "dropped_attributes_count")),
    )


def _json_id(span: Json, *keys: str) -> bytes:
    """A trace or span id as bytes.

    The specification says hex. Protobuf's own JSON writer gives base64, and some tracers UUIDs.
    """
    text = as_text(first(span, *keys))
    if _HEX_ID.fullmatch(digits := text.lower().removeprefix("0x").replace("-", "")):
        return bytes.fromhex(digits)
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise InvalidError(f"{keys[0]} should be hex, base64 or a UUID") from None


def _json_time(span: Json, *keys: str) -> int:
    nanoseconds = _json_integer(first(span, *keys) or 0)
    if not isinstance(nanoseconds, int | float) or not 0 <= nanoseconds < 2**63:
        raise InvalidError(f"{keys[0]} should be a count of nanoseconds since 1970")
    return int(nanoseconds)


def _json_integer(value: Any) -> Any:
    """The integer that a string spells, or else the value as it is.

    JSON carries 64-bit integers as strings.
    """
    return storable(int(value)) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,19}", value) else value


def _json_attributes(holder: Json, key: str = "attributes") -> Json:
    return {str(pair.get("key", "")): _json_value(pair.get("value")) for pair in _objects(holder, key)}


def _json_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kind, content = next(
        ((kind, content) for kind, content in value.items() if content is not None), ("", None)
    )
    if kind.startswith("array"):
        return [_json_value(item) for item in _objects(as_object(content), "values")]
    if kind.startswith("kvlist"):
        return _json_attributes(as_object(content), "values")
    return _json_integer(content) if kind.startswith("int") else content
