"""Whether a failed call is tried again, and after how long.

A rate limit is retried 8 times, over two minutes or as Retry-After says, and for up to ten minutes while
other calls get through. Calls that someone is waiting for retry it only twice. A server error or a dropped
connection is retried twice. A call fails at once if the endpoint asks for a wait of over 60 s.
"""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from core.base.postponing import Work, write_soon
from core.base.workspace import Access
from core.llm.failures import ModelError

_log = logging.getLogger(__name__)

Wait = Literal["rate limit", "reserved"]
WAITS: dict[str, str] = {
    "rate limit": "Waiting, since the endpoint's rate limit is reached.",
    "reserved": "Waiting for calls under way, which have reserved the rest of today's budget.",
}

_BRIEF_WAITS_S = (0.25, 1)
# Limits are by the minute, and other clients may use up the next one too.
_RATE_LIMIT_WAITS_S = (1, 4, 10, 15, 15, 15, 30, 30)
_LONGEST_WAIT_S = 60
_LONGEST_IN_ALL_S = 600
_LOOK_UP_EVERY_S = 1
# Gemini writes "Please retry in 6h16m44.2s", and OpenAI "Please try again in 120ms".
_SUGGESTED_WAIT = re.compile(r"(?:retry|try again) in (?:(\d+)h)?(?:(\d+)m(?!s))?(?:(\d+(?:\.\d+)?)s)?")

_wanted: ContextVar[Callable[[], bool]] = ContextVar("wanted", default=lambda: True)
_on_wait: ContextVar[Callable[[Wait], None] | None] = ContextVar("on_wait", default=None)


class AbandonedError(Exception):
    """A call was waiting when its caller stopped wanting it. That is no failure of the model."""


@contextmanager
def only_while(wanted: Callable[[], bool], on_wait: Callable[[Wait], None] | None = None) -> Iterator[None]:
    """Let this thread's calls wait only while `wanted` holds. They raise `AbandonedError` otherwise."""
    wanted_before, on_wait_before = _wanted.set(wanted), _on_wait.set(on_wait)
    try:
        yield
    finally:
        _wanted.reset(wanted_before)
        _on_wait.reset(on_wait_before)


def announce_wait(why: Wait) -> None:
    """Tell the caller of a wait that may be long, or else the log."""
    if on_wait := _on_wait.get():
        on_wait(why)
    else:
        _log.warning(WAITS[why])


def pause(seconds: float) -> None:
    while seconds > 0:
        time.sleep(min(seconds, _LOOK_UP_EVERY_S))
        seconds -= _LOOK_UP_EVERY_S
        check_wanted()


def check_wanted() -> None:
    """Raise `AbandonedError` if this thread's work is no longer wanted, as when the server stops."""
    if not _wanted.get()():
        raise AbandonedError


@dataclass
class Retries:
    """One call's retries so far."""

    patient: bool
    limited: int = 0
    others: int = 0
    waited_s: float = 0

    def wait_after(self, error: ModelError, *, others_got_through: bool) -> float | None:
        """The seconds to wait before the next attempt, or None to give up."""
        if error.kind not in ("rate limit", "server error", "unreachable"):
            return None
        if error.kind == "rate limit" and self.patient:
            wait = self._after_rate_limit(error, others_got_through)
        else:
            self.others += 1
            if self.others > len(_BRIEF_WAITS_S):
                return None
            wait = _BRIEF_WAITS_S[self.others - 1] if error.retry_after_s is None else error.retry_after_s
        if wait is None or wait > _LONGEST_WAIT_S or self.waited_s + wait > _LONGEST_IN_ALL_S:
            return None
        self.waited_s += wait
        return wait

    def _after_rate_limit(self, error: ModelError, others_got_through: bool) -> float | None:
        # The limit does open, then, and this call only lost the race for it.
        if others_got_through:
            self.limited = min(self.limited, 2)
        self.limited += 1
        if self.limited > len(_RATE_LIMIT_WAITS_S):
            return None
        if error.retry_after_s is not None:
            return error.retry_after_s
        found = _SUGGESTED_WAIT.search(error.said)
        hours, minutes, seconds = map(float, found.groups("0")) if found else (0, 0, 0)
        return max(_RATE_LIMIT_WAITS_S[self.limited - 1], hours * 3600 + minutes * 60 + seconds)


def write_for_call(access: Access, work: Work, *, patient: bool) -> None:
    """Write what a call leaves behind. One that somebody is waiting for waits for no other writer."""
    if patient:
        with access.write() as ctx:
            work(ctx)
    else:
        write_soon(access, work)
