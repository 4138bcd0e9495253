"""Ended spans as OTLP's JSON. The exporter packages can do this, but an agent need not have them."""

from collections.abc import Iterable, Mapping
from typing import Any

from vetloop_sdk.values import plain

_TYPES = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}


def export_of(spans: Iterable[Any]) -> dict[str, Any]:
    return {"resourceSpans": [{"scopeSpans": [{"spans": [_span(span) for span in spans]}]}]}


def _span(span: Any) -> dict[str, Any]:
    own = span.get_span_context()
    return {
        "traceId": f"{own.trace_id:032x}",
        "spanId": f"{own.span_id:016x}",
        "parentSpanId": f"{span.parent.span_id:016x}" if span.parent else "",
        "name": span.name,
        "startTimeUnixNano": str(span.start_time),
        "endTimeUnixNano": str(span.end_time),
        "status": {"code": span.status.status_code.value, "message": span.status.description or ""},
        "attributes": _pairs(plain(span.attributes)),
        "droppedAttributesCount": span.dropped_attributes,
        "events": [{"name": one.name, "attributes": _pairs(plain(one.attributes))} for one in span.events],
    }


def _pairs(attributes: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in (attributes or {}).items()]


def _value(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _pairs(value)}}
    return {} if value is None else {_TYPES[type(value)]: value}
