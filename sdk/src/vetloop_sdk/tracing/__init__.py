"""Joining the agent's OpenTelemetry traces. Where OpenTelemetry is not installed, this does nothing."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import FrameType
from typing import Any

from vetloop_sdk.guidance import Guidance, Task

try:
    from vetloop_sdk.tracing import runs, trials
except ImportError:
    INSTALLED = False
else:
    INSTALLED = True

log = logging.getLogger("vetloop_sdk")


def new_id() -> str:
    """An id that is fit for a trace. A UUID is not: samplers read the very bits that it fixes."""
    return secrets.token_hex(16)


def claim_trace() -> str | None:
    """The id of the current trace, if a run that starts now may have it as its own."""
    with _harmless():
        return runs.claim_trace() if INSTALLED else None
    return None


def enter_run(run_id: str, *, names_trace: bool, generator: FrameType | None) -> ExitStack:
    """Make the spans that start from now on the run's, until the result is closed."""
    stack = ExitStack()
    if INSTALLED:
        with _harmless():
            stack.enter_context(runs.joined(run_id, run_id if names_trace else new_id(), generator))
    return stack


def note_guidance(task: Task, guidance: Guidance) -> None:
    """Say on the current span what guidance it was given, and for whom."""
    if INSTALLED:
        with _harmless():
            runs.note_guidance(task, guidance)


def in_trial() -> AbstractContextManager[None]:
    """Make every trace that starts in this process a trial's, for the length of the block."""
    return trials.in_trial() if INSTALLED else nullcontext()


def in_attempt(key: int) -> AbstractContextManager[dict[str, Any]]:
    """Trace one try at an attempt. After the block, the result has its run's `trace_id` and `otlp`."""
    return trials.in_attempt(key) if INSTALLED else nullcontext({})


@contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("The OpenTelemetry trace could not be joined")
