"""A small agent that is traced with the real OpenTelemetry SDK, and an exporter that the test empties."""

import json

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from core.intake.ingest import ingest
from core.runs.formats import read_otlp
from core.runs.norms import Norms
from core.runs.search import RunFilter, find_runs

CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}


class Traced:
    def __init__(self, monkeypatch=None, **options):
        """With `monkeypatch`, its provider is the global one for the test."""
        self.provider, self._exporter = (
            TracerProvider(shutdown_on_exit=False, **options),
            InMemorySpanExporter(),
        )
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.span = self.provider.get_tracer("agent").start_as_current_span
        if monkeypatch:
            monkeypatch.setattr(trace, "_TRACER_PROVIDER", self.provider)

    def agent(self, text, answer="Refunded."):
        """Two model calls, and between them a refund that only their messages show."""
        asked, call = [{"role": "user", "content": text}], {"role": "assistant", "tool_calls": [CALL]}
        with self.span(
            "graph", attributes={"openinference.span.kind": "CHAIN", "session.id": "thread"}
        ) as root:
            self.call(asked, call)
            result = {"role": "tool", "tool_call_id": "c1", "content": "paid"}
            self.call([*asked, call, result], {"role": "assistant", "content": answer})
            root.set_attributes({"input.value": text, "output.value": answer})
        return answer

    def call(self, prompt, reply):
        attributes = {
            "openinference.span.kind": "LLM",
            "llm.model_name": "gpt-4o-mini",
            "llm.token_count.prompt": 1000,
            "llm.token_count.completion": 100,
            "input.value": json.dumps({"messages": prompt}),
            "output.value": json.dumps({"choices": [{"message": reply}]}),
        }
        with self.span("chat", attributes=attributes):
            pass

    def ended(self):
        """The spans that have ended since the last call, children first."""
        spans = self._exporter.get_finished_spans()
        self._exporter.clear()
        return list(spans)


def export(access, *spans):
    with access.write() as ctx:
        return ingest(ctx, read_otlp(encode_spans(spans).SerializeToString(), as_json=False), "live")


def list_ids(ctx):
    """The runs that Trajectories lists, newest first."""
    return find_runs(ctx, RunFilter(), Norms({}, {}), limit=100).ids
