"""POST /v1/traces, as the OTLP/HTTP specification describes it."""

from typing import Any

from fastapi import Request, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.concurrency import run_in_threadpool

from api import otlp
from api.routing import Router, Sender
from core.base.workspace import Access
from core.intake.ingest import ingest
from core.runs.formats import read_otlp
from core.runs.records import Record, Rejected, Trace

router = Router(tags=["runs"])

_FAULTS_NAMED = 5


def _message(name: str) -> dict[str, Any]:
    """One of OTLP's own messages, in either encoding, for the schema."""
    as_json, as_protobuf = {"type": "object", "title": name}, {"type": "string", "format": "binary"}
    return {
        "description": name,
        "content": {otlp.JSON: {"schema": as_json}, otlp.PROTOBUF: {"schema": as_protobuf}},
    }


_REQUEST = {"requestBody": _message("ExportTraceServiceRequest") | {"required": True}}
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: _message("ExportTraceServiceResponse"),
    "default": _message("Status"),
}


@router.post(otlp.PATH, response_class=Response, responses=_REPLIES, openapi_extra=_REQUEST)
async def store_traces(request: Request, caller: Sender) -> Response:
    """Store OpenTelemetry spans. It answers and refuses as OTLP/HTTP does, in the encoding of the request."""
    media_type = otlp.media_type_of(request)
    if media_type not in (otlp.PROTOBUF, otlp.JSON):
        return otlp.refusal(request, f"Send OTLP with the content type {otlp.PROTOBUF} or {otlp.JSON}.", 415)
    return otlp.reply(request, await run_in_threadpool(_store, caller, await request.body(), media_type))


def _store(access: Access, export: bytes, media_type: str) -> ExportTraceServiceResponse:
    records = list(read_otlp(export, as_json=media_type == otlp.JSON))  # Before taking the write lock.
    with access.write() as ctx:
        report = ingest(ctx, records, "live")
    response, rejected = ExportTraceServiceResponse(), report.rejected
    # OTLP carries a warning as a partial success that rejects nothing.
    if rejected or report.warnings:
        response.partial_success.rejected_spans = _spans_lost(records, rejected)
        faults = (f"{fault.where}: {fault.why}" for fault in rejected[:_FAULTS_NAMED])
        response.partial_success.error_message = "; ".join([*faults, *report.warnings[:_FAULTS_NAMED]])
    return response


def _spans_lost(records: list[Record | Rejected], rejected: list[Rejected]) -> int:
    """The number of spans that were not stored.

    It counts each unreadable or conflicting span, and all spans of a refused trace. A refused score loses
    none.
    """
    sizes = {
        record.where: len(record.item.steps) if isinstance(record.item, Trace) else 0
        for record in records
        if isinstance(record, Record)
    }
    return sum(sizes.get(fault.where, 1) for fault in rejected)
