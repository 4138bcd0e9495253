"""POST /v1/traces and /v1/logs, as the OTLP/HTTP specification describes them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastapi import Request, Response
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.concurrency import run_in_threadpool

from api import otlp
from api.routing import Router, Sender
from core.base.workspace import Access
from core.intake.ingest import Report, receive
from core.runs.formats import read_otlp, read_otlp_logs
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


def _described(signal: str) -> dict[str, Any]:
    return {
        "response_class": Response,
        "responses": {200: _message(f"Export{signal}ServiceResponse"), "default": _message("Status")},
        "openapi_extra": {"requestBody": _message(f"Export{signal}ServiceRequest") | {"required": True}},
    }


@router.post(otlp.TRACES, **_described("Trace"))
async def store_traces(request: Request, caller: Sender) -> Response:
    """Store OpenTelemetry spans, sent as OTLP/HTTP.

    The body is `application/x-protobuf` or `application/json`, and the reply has the same encoding. In JSON,
    ids may be hex, base64 or UUIDs. 200 means committed, and `partial_success` counts any refused spans. A
    refusal is a `google.rpc.Status`: 400 if the body is malformed, 413 if it is too large, 415 for another
    content type, and 503 if the exporter should retry.
    """
    return await _answer(request, caller, _store_spans)


@router.post(otlp.LOGS, **_described("Logs"))
async def store_logs(request: Request, caller: Sender) -> Response:
    """Store the GenAI messages and evaluation events from OpenTelemetry logs.

    The events `gen_ai.*.message`, `gen_ai.choice` and `gen_ai.client.inference.operation.details` join the
    span that logged them, whichever arrives first. `gen_ai.evaluation.result` scores the run. Any other log,
    and an event outside a span, is counted as rejected. The replies are as for `/traces`.
    """
    return await _answer(request, caller, _store_logs)


async def _answer(
    request: Request, caller: Access, store: Callable[[Access, bytes, bool], Message]
) -> Response:
    media_type = otlp.media_type_of(request)
    if media_type not in (otlp.PROTOBUF, otlp.JSON):
        return otlp.refusal(request, f"Send OTLP with the content type {otlp.PROTOBUF} or {otlp.JSON}.", 415)
    return otlp.reply(
        request, await run_in_threadpool(store, caller, await request.body(), media_type == otlp.JSON)
    )


def _store_spans(access: Access, export: bytes, as_json: bool) -> ExportTraceServiceResponse:
    sizes: Counter[str] = Counter()
    report = receive(access, _counting_spans(read_otlp(export, as_json=as_json), sizes), len(export))
    response = ExportTraceServiceResponse()
    # OTLP carries a warning as a partial success that rejects nothing.
    if report.rejected or report.warnings:
        # All spans of a refused trace are lost, and none with a refused score. Any other fault is one span's.
        response.partial_success.rejected_spans = sum(sizes.get(fault.where, 1) for fault in report.rejected)
        response.partial_success.error_message = _faults(report.rejected, report.warnings)
    return response


def _store_logs(access: Access, export: bytes, as_json: bool) -> ExportLogsServiceResponse:
    records = list(read_otlp_logs(export, as_json=as_json))
    report = Report(rejected=[record for record in records if isinstance(record, Rejected)])
    # Most of an application's logs are not for us, and those need no write lock.
    if len(report.rejected) < len(records):
        report = receive(access, records, len(export))
    response, lost = ExportLogsServiceResponse(), report.rejected + report.skipped
    if lost or report.warnings:
        response.partial_success.rejected_log_records = len(lost)
        response.partial_success.error_message = _faults(lost, report.warnings)
    return response


def _faults(rejected: list[Rejected], warnings: list[str]) -> str:
    faults = (f"{fault.where}: {fault.why}" for fault in rejected[:_FAULTS_NAMED])
    return "; ".join([*faults, *warnings[:_FAULTS_NAMED]])


def _counting_spans(records: Iterable[Record | Rejected], sizes: Counter[str]) -> Iterator[Record | Rejected]:
    for record in records:
        if isinstance(record, Record):
            sizes[record.where] += len(record.item.steps) if isinstance(record.item, Trace) else 0
        yield record
