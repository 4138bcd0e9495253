"""What joining a run and tracing a trial both need of OpenTelemetry's API."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from opentelemetry import context, trace

_probe: ContextVar[None] = ContextVar("vetloop_place")


class Processor:
    """A span processor that does nothing. OpenTelemetry's own base class is not part of its API package."""

    def __init__(self) -> None:
        self._providers: WeakSet[Any] = WeakSet()

    def watch(self, provider: Any) -> None:
        if hasattr(provider, "add_span_processor") and provider not in self._providers:
            self._providers.add(provider)
            provider.add_span_processor(self)

    def on_start(self, span: Any, parent_context: object = None) -> None: ...

    def _on_ending(self, span: Any) -> None: ...

    def on_end(self, span: Any) -> None: ...

    def shutdown(self) -> None: ...

    def force_flush(self, timeout_millis: int = 0) -> bool:
        return True


class Place:
    """The context in which this was made. Only a token can tell a context from its copies."""

    def __init__(self) -> None:
        self._token = _probe.set(None)

    def is_here(self) -> bool:
        try:
            _probe.reset(self._token)
        except (ValueError, RuntimeError):
            return False
        self._token = _probe.set(None)
        return True


def new_span_id() -> int:
    return secrets.randbits(64) or 1


def parent_in(trace_id: str) -> trace.Span:
    """A parent that is never exported. Its children, from any provider, are sampled and in this trace."""
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    return trace.NonRecordingSpan(trace.SpanContext(int(trace_id, 16), new_span_id(), False, sampled))


@contextmanager
def as_current(span: trace.Span, within: context.Context | None = None) -> Iterator[None]:
    token, place = context.attach(trace.set_span_in_context(span, within)), Place()
    try:
        yield
    finally:
        if place.is_here():  # A framework may leave a block in another thread than it entered it in.
            context.detach(token)
