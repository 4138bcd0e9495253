"""Made-up OpenInference traces."""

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
    """Whole traces of 8 spans (1 agent, 4 model calls, 3 tools), with 500 bytes of text in each."""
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


def conversations(traces: int, seed: int, calls: int = 40, batch: int = 4) -> list[ExportTraceServiceRequest]:
    """Traces as an instrumented agent exports them: a few spans to a request, with the root last.

    Each model call repeats the conversation so far, and all but the last call a tool.
    """
    chance, built = random.Random(seed), []
    for _ in range(traces):
        whole = ExportTraceServiceRequest().resource_spans.add().scope_spans.add().spans
        _add_conversation(whole, chance, calls)
        for low in range(0, len(whole), batch):
            built.append(request := ExportTraceServiceRequest())
            resource = request.resource_spans.add()
            _put(resource.resource.attributes, {"service.name": "support-agent"})
            resource.scope_spans.add().spans.extend(whole[low : low + batch])
    return built


def count_spans(sent: list[ExportTraceServiceRequest]) -> int:
    return sum(len(request.resource_spans[0].scope_spans[0].spans) for request in sent)


def _said(chance: random.Random, length: int) -> str:
    return " ".join(chance.choices(WORDS, k=length // 3))[:length]


def _flat(prefix: str, messages: list[dict[str, str]]) -> dict[str, str]:
    return {
        f"{prefix}.{place}.message.{key}": value
        for place, one in enumerate(messages)
        for key, value in one.items()
    }


def _add_conversation(spans: Any, chance: random.Random, calls: int) -> None:
    trace_id, root_id = chance.randbytes(16), chance.randbytes(8)
    start = now = time.time_ns() - 3600 * 10**9
    task = _said(chance, 200)
    messages = [{"role": "system", "content": _said(chance, 2000)}, {"role": "user", "content": task}]

    def add(name: str, kind: str, attributes: dict[str, Any]) -> None:
        nonlocal now
        span = spans.add(
            trace_id=trace_id, span_id=chance.randbytes(8), parent_span_id=root_id, name=name, kind=1
        )
        span.start_time_unix_nano = now
        span.end_time_unix_nano = now = now + chance.randint(50, 900) * 10**6
        span.status.code = _OK
        _put(
            span.attributes, {"openinference.span.kind": kind, "session.id": trace_id.hex()[:12]} | attributes
        )

    for number in range(1, calls + 1):
        tool, arguments, call_id = chance.choice(TOOLS), f'{{"order": {number}}}', f"call_{number}"
        call = {"id": call_id, "function.name": tool, "function.arguments": arguments}
        reply = {"role": "assistant", "content": _said(chance, 150)}
        reply |= {f"tool_calls.0.tool_call.{key}": value for key, value in call.items() if number < calls}
        usage = {"llm.token_count.prompt": 500 + 150 * number, "llm.token_count.completion": 50}
        said = _flat("llm.input_messages", messages) | _flat("llm.output_messages", [reply])
        add("ChatCompletion", "LLM", {"llm.model_name": "gpt-4o-mini", **usage, **said})
        if number < calls:
            result = _said(chance, 400)
            add(tool, "TOOL", {"tool.name": tool, "input.value": arguments, "output.value": result})
            messages += [reply, {"role": "tool", "content": result, "tool_call_id": call_id}]
    end = now
    add("support_agent", "AGENT", {"input.value": task, "output.value": reply["content"]})
    spans[-1].span_id, spans[-1].parent_span_id = root_id, b""
    spans[-1].start_time_unix_nano, spans[-1].end_time_unix_nano = start, end


def long_trace(count: int, seed: int, batch: int) -> list[ExportTraceServiceRequest]:
    """One trace of this many tool calls, with the root last, in requests of `batch` spans."""
    chance, start = random.Random(seed), time.time_ns() - 3600 * 10**9
    trace_id, root_id = chance.randbytes(16), chance.randbytes(8)
    built = []
    for number in range(count):
        if number % batch == 0:
            built.append(request := ExportTraceServiceRequest())
            spans = request.resource_spans.add().scope_spans.add().spans
        is_root = number == count - 1
        span = spans.add(trace_id=trace_id, name="support_agent" if is_root else chance.choice(TOOLS), kind=1)
        span.span_id, span.parent_span_id = (root_id, b"") if is_root else (chance.randbytes(8), root_id)
        span.start_time_unix_nano = start + (0 if is_root else number * 10**8)
        span.end_time_unix_nano = start + (number + 1) * 10**8
        _put(span.attributes, {"openinference.span.kind": "AGENT" if is_root else "TOOL"} | _content(chance))
    return built
