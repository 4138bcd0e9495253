"""The traces of a trial. Their ids say so, which keeps their every span and log out of live data.

The runner hands an attempt's spans in with its run, since an exporter is late, or sends them elsewhere.
"""

import gc
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace

from vetloop_sdk.tracing.otlp import export_of
from vetloop_sdk.tracing.providers import Processor, as_current, parent_in

# The server knows a trial's trace by this, and its attempt by the next eight digits.
_PREFIX = "7e7100b7e57a"
_NO_ATTEMPT = 0


class _Collector(Processor):
    """The ended spans of each attempt that is under way, by its key."""

    under_way: dict[int, list[Any]] = {}
    traces: dict[int, list[Any]] = {}

    def on_end(self, span: Any) -> None:
        if (spans := self.traces.get(span.get_span_context().trace_id)) is not None:
            spans.append(span)


_collector = _Collector()
_lock = threading.Lock()
_trials: list[object] = []
_generators: list[Any] = []


@contextmanager
def in_trial() -> Iterator[None]:
    """This covers what has no attempt's context: a check, or a thread that the agent started."""
    with _lock:
        _trials.append(trial := object())
        for provider in _providers():
            _watch(provider)
    try:
        with as_current(trace.INVALID_SPAN):  # A trace around the whole trial is a live one.
            yield
    finally:
        with _lock:
            _trials.remove(trial)
            while _generators and not _trials:
                del _generators.pop().generate_trace_id


@contextmanager
def in_attempt(key: int) -> Iterator[dict[str, Any]]:
    spans: list[Any] = []
    with _lock:
        _watch(trace.get_tracer_provider())  # The agent may have set it up in an earlier attempt.
        _collector.under_way[key] = spans
        fields: dict[str, Any] = {"trace_id": _new_trace(key)}
    try:
        with as_current(parent_in(fields["trace_id"])):
            yield fields
    finally:
        with _lock:
            _collector.under_way.pop(key, None)
            _collector.traces = {one: kept for one, kept in _collector.traces.items() if kept is not spans}
        if spans:
            fields["otlp"] = export_of(spans)


def _new_trace(key: int) -> str:
    trace_id = f"{_PREFIX}{key:08x}{secrets.token_hex(6)}"
    if key in _collector.under_way:
        _collector.traces[int(trace_id, 16)] = _collector.under_way[key]
    return trace_id


def _stray_trace_id() -> int:
    """The id of a trace that starts outside an attempt's. Which attempt it is of is known if there is one."""
    with _lock:
        keys = list(_collector.under_way)
        return int(_new_trace(keys[0] if len(keys) == 1 else _NO_ATTEMPT), 16)


def _watch(provider: Any) -> None:
    _collector.watch(provider)
    # A provider's tracers hold its generator, so replacing that would not reach them.
    generator = getattr(provider, "id_generator", None)
    if _trials and "generate_trace_id" not in getattr(generator, "__dict__", ["generate_trace_id"]):
        vars(generator)["generate_trace_id"] = _stray_trace_id
        _generators.append(generator)


def _providers() -> list[Any]:
    """The global provider, and those that only an instrumentor was given. Nothing keeps a list of these."""
    if (sdk := sys.modules.get("opentelemetry.sdk.trace")) is None:
        return []
    kinds = (sdk.TracerProvider, *sdk.TracerProvider.__subclasses__())
    return [trace.get_tracer_provider(), *(one for one in gc.get_referrers(*kinds) if type(one) in kinds)]
