"""POST /v1/traces, as the OTLP/HTTP specification describes it."""

from fastapi import APIRouter, Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.concurrency import run_in_threadpool

from api.errors import status_of
from api.requests import body, caller
from core.base.errors import UnavailableError, VetloopError
from core.base.workspace import Access
from core.runs.formats import read_otlp
from core.runs.records import Record, Rejected, Trace
from core.workflows.ingest import ingest

router = APIRouter()

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_FAULTS_NAMED = 5


@router.post("/traces")
async def post_traces(request: Request) -> Response:
    """Replies, refusals too, are in the request's encoding, so the stock error handlers must not see them."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in (_PROTOBUF, _JSON):
        advice = f"Send OTLP with the content type {_PROTOBUF} or {_JSON}."
        return _reply(Status(code=code_pb2.INVALID_ARGUMENT, message=advice), _JSON, 415)
    try:
        stored = await run_in_threadpool(_store, await caller(request), await body(request), media_type)
    except VetloopError as error:
        code = code_pb2.UNAVAILABLE if isinstance(error, UnavailableError) else code_pb2.INVALID_ARGUMENT
        return _reply(Status(code=code, message=str(error)), media_type, status_of(error))
    return _reply(stored, media_type, 200)


def _store(access: Access, export: bytes, media_type: str) -> ExportTraceServiceResponse:
    records = list(read_otlp(export, as_json=media_type == _JSON))  # Before the turn to write.
    with access.write() as ctx:
        rejected = ingest(ctx, records, "live").rejected
    response = ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans = _spans_lost(records, rejected)
        faults = (f"{fault.where}: {fault.why}" for fault in rejected[:_FAULTS_NAMED])
        response.partial_success.error_message = "; ".join(faults)
    return response


def _spans_lost(records: list[Record | Rejected], rejected: list[Rejected]) -> int:
    """Each unreadable or conflicting span, and all spans of a refused trace. A refused score loses none."""
    sizes = {
        record.where: len(record.item.steps) if isinstance(record.item, Trace) else 0
        for record in records
        if isinstance(record, Record)
    }
    return sum(sizes.get(fault.where, 1) for fault in rejected)


def _reply(message: Message, media_type: str, status: int) -> Response:
    content = MessageToJson(message, indent=None) if media_type == _JSON else message.SerializeToString()
    return Response(content, status, media_type=media_type)
