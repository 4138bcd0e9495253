"""Making a recorded run and the spans inside it one run on the server.

A span belongs to the run whose id is its trace's. Where the ids differ, the run's goes into the W3C
`tracestate`, which every span inherits: an attribute would be the first to go at a span's limit.

- Outside any trace, a run starts one with a span named `vetloop.run`, and has that trace's id.
- The first run in a trace that began in this process takes the whole trace, and its id.
- Any other run, or one with its own `id`, takes the spans that start inside it, and the one around it if no
  other run has.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from types import FrameType
from typing import Any, cast
from urllib.parse import quote
from weakref import WeakKeyDictionary, WeakValueDictionary

from opentelemetry import trace

from vetloop_sdk.guidance import Guidance, Task
from vetloop_sdk.tracing.providers import Processor, new_span_id, parent_in
from vetloop_sdk.tracing.streams import as_the_runs, current_span, in_a_run

log = logging.getLogger("vetloop_sdk")

_STATE_KEY = "vetloop"
_LONGEST_STATE = 256
_MOST_STATES = 32
_SCOPE = ("task_id", "task_type", "tenant", "user", "conversation_id")
_next_trace_id: ContextVar[str] = ContextVar("vetloop_trace_id")


class _Roots(Processor):
    """The open traces that began in this process. A span knows only its parent."""

    spans: WeakValueDictionary[int, Any] = WeakValueDictionary()

    def on_start(self, span: Any, parent_context: object = None) -> None:
        if span.parent is None:
            self.spans[span.get_span_context().trace_id] = span


_roots = _Roots()
# The spans around a run that belong to it, and so to no later one.
_taken: WeakKeyDictionary[Any, object] = WeakKeyDictionary()


class _Ids:
    """The ids of the SDK's own span. The provider's come from `random`, which programs seed."""

    def generate_trace_id(self) -> int:
        return int(_next_trace_id.get(), 16)

    def generate_span_id(self) -> int:
        return new_span_id()

    def is_trace_id_random(self) -> bool:
        return True


@trace.Span.register
class _Marked:
    """A span as it is, but for the run's id that its children inherit."""

    def __init__(self, span: trace.Span, value: str) -> None:
        own = span.get_span_context()
        others = [pair for pair in own.trace_state.items() if pair[0] != _STATE_KEY]
        state = trace.TraceState([(_STATE_KEY, value), *others][:_MOST_STATES])
        self._marked = trace.SpanContext(own.trace_id, own.span_id, own.is_remote, own.trace_flags, state)
        self._inner = span

    def get_span_context(self) -> trace.SpanContext:
        return self._marked

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


def claim_trace() -> str | None:
    """Only one run gets a trace's id, so a trace that came from another process is never claimed."""
    _roots.watch(trace.get_tracer_provider())
    span = current_span()
    if not span.is_recording() or in_a_run():
        return None
    trace_id = span.get_span_context().trace_id
    root = span if getattr(span, "parent", True) is None else _roots.spans.get(trace_id)
    if root is None or not _take(root) or not _is_new(trace_id):
        return None
    _take(span)
    return trace.format_trace_id(trace_id)


@contextmanager
def joined(run_id: str, trace_id: str, generator: FrameType | None) -> Iterator[None]:
    """Make the spans that start in the block the run's. Outside any trace, it starts one with `trace_id`."""
    span = current_span()
    with ExitStack() as stack:
        if started := not span.get_span_context().is_valid:
            span = _start_trace(trace_id)
            stack.callback(span.end)
        own = span.get_span_context()
        if own.is_valid and trace.format_trace_id(own.trace_id) != run_id:
            if span.is_recording() and (started or (not in_a_run() and _take(span))):
                span.set_attribute("vetloop.run_id", run_id)
            span = _marked(span, run_id)
        stack.enter_context(as_the_runs(span, generator))
        yield


def note_guidance(task: Task, guidance: Guidance) -> None:
    if not (span := current_span()).is_recording():
        return
    known, asked = getattr(span, "attributes", None) or {}, task.to_json()
    said: dict[str, Any] = {f"vetloop.{name}": asked[name] for name in _SCOPE if name in asked}
    if guidance.stale:  # The server has no record of it to take the version from.
        said |= {"vetloop.stale_guidance": True, "vetloop.version": guidance.version}
    said = {key: value for key, value in said.items() if value is not None and key not in known}
    if guidance.id:
        earlier = known.get("vetloop.guidance_ids", ())
        said["vetloop.guidance_ids"] = [*([earlier] if isinstance(earlier, str) else earlier), guidance.id]
    span.set_attributes(said)


def _start_trace(trace_id: str) -> trace.Span:
    tracer: Any = trace.get_tracer("vetloop_sdk")
    if hasattr(tracer, "id_generator"):
        tracer.id_generator = _Ids()
    _next_trace_id.set(trace_id)
    span: trace.Span = tracer.start_span("vetloop.run")
    if span.get_span_context().is_valid or "opentelemetry.sdk.trace" not in sys.modules:
        return span
    return parent_in(trace_id)  # There is no global provider, but an instrumentor may have one of its own.


def _marked(span: trace.Span, run_id: str) -> trace.Span:
    if len(value := quote(run_id, safe="")) > _LONGEST_STATE:
        log.warning("The id of run %s is too long for its spans to carry, so they stay apart", run_id)
        return span
    return cast(trace.Span, _Marked(span, value))


def _take(span: object) -> bool:
    """Whether this is the first call for the span, in whichever thread."""
    return _taken.setdefault(span, claim := object()) is claim


def _is_new(trace_id: int) -> bool:
    """A program that seeds `random` for each task gets the same trace id again and again."""
    return _claims(trace_id).setdefault(None, claim := object()) is claim


@lru_cache(10_000)
def _claims(_trace_id: int) -> dict[None, object]:
    return {}


def _leave_open_traces_to_the_parent() -> None:
    for span in [current_span(), *_roots.spans.values()]:
        _take(span)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_open_traces_to_the_parent)
