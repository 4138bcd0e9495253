"""Made-up OpenInference traces of 8 spans (1 agent, 4 model calls, 3 tools), 500 bytes of text each."""

import random
import time
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SPANS_PER_TRACE = 8
TRACES_PER_REQUEST = 64
PROTOBUF = {"Content-Type": "application/x-protobuf"}

_VOCABULARY = (
    "order refund customer invoice policy search result account shipping delay check verify amount "
    "status ticket address payment cancel update confirm the a of to for with was not found please "
    "product return warehouse date total currency approve deny reason history balance email"
)
WORDS = _VOCABULARY.split()
TOOLS = ("search_orders", "read_policy", "issue_refund")
_OK, _ERROR = 1, 2
_SIX_DAYS_NS = 6 * 86_400 * 10**9


def requests(traces: int, seed: int) -> list[ExportTraceServiceRequest]:
    chance, first = random.Random(seed), time.time_ns() - _SIX_DAYS_NS - 60 * 10**9
    built = []
    for low in range(0, traces, TRACES_PER_REQUEST):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        _put(resource.resource.attributes, {"service.name": "support-agent"})
        spans = resource.scope_spans.add().spans
        for number in range(low, min(low + TRACES_PER_REQUEST, traces)):
            _add_trace(spans, chance, first + _SIX_DAYS_NS * number // traces)
        built.append(request)
    return built


def _put(attributes: Any, values: dict[str, Any]) -> None:
    for key, value in values.items():
        setattr(
            attributes.add(key=key).value, "int_value" if isinstance(value, int) else "string_value", value
        )


def _content(chance: random.Random) -> dict[str, str]:
    return {key: " ".join(chance.choices(WORDS, k=83))[:250] for key in ("input.value", "output.value")}


def _add_trace(spans: Any, chance: random.Random, start: int) -> None:
    trace_id, root_id, failed, now = chance.randbytes(16), chance.randbytes(8), chance.random() < 0.15, start
    for position in range(SPANS_PER_TRACE - 1):
        span = spans.add(trace_id=trace_id, span_id=chance.randbytes(8), parent_span_id=root_id, kind=1)
        span.start_time_unix_nano = now
        span.end_time_unix_nano = now = now + chance.randint(50, 900) * 10**6
        span.status.code = _OK
        _put(span.attributes, _content(chance))
        if position % 2:
            span.name = TOOLS[position // 2]
            _put(span.attributes, {"openinference.span.kind": "TOOL", "tool.name": span.name})
            if failed and span.name == "issue_refund":
                span.status.code, span.status.message = _ERROR, "refund amount exceeds limit"
        else:
            span.name = "llm.chat"
            read, written = chance.randint(200, 2000), chance.randint(20, 300)
            tokens = {"prompt": read, "completion": written, "total": read + written}
            _put(span.attributes, {"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o-mini"})
            _put(span.attributes, {"llm.provider": "openai"})
            _put(span.attributes, {f"llm.token_count.{name}": count for name, count in tokens.items()})
    root = spans.add(trace_id=trace_id, span_id=root_id, name="support_agent", kind=1)
    root.start_time_unix_nano, root.end_time_unix_nano = start, now
    root.status.code = _ERROR if failed else _OK
    _put(root.attributes, {"openinference.span.kind": "AGENT", "session.id": trace_id.hex()[:12]})
    _put(root.attributes, _content(chance))
