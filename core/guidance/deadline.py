"""A time limit on the slow steps of guidance.

A caller who cannot wait for a model or the index is still to get the prompt and what is mandatory.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Self, TypeVar

from core.base.errors import UnavailableError
from core.base.workspace import Access, Workspace

Result = TypeVar("Result")

# Of one step in one project, so that a model that hangs cannot gather threads without end.
_MOST_UNDER_WAY = 32


@dataclass(frozen=True)
class Deadline:
    access: Access
    at: float | None = None

    @classmethod
    def after(cls, access: Access, seconds: float | None) -> Self:
        return cls(access, None if seconds is None else time.monotonic() + seconds)

    def wait_for(self, step: str, work: Callable[[], Result]) -> Result:
        """The result of `work`, or `UnavailableError` if the deadline passes first.

        Work that is late goes on, so that a later call finds the model loaded and the index filled.
        """
        if self.at is None:
            return work()
        places = self.access.workspace.service(_places)[self.access.project, step]
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)
            finally:
                places.release()

        if places.acquire(timeout=max(self.at - time.monotonic(), 0)):
            threading.Thread(target=run, name="vetloop-guidance", daemon=True).start()
            wait([outcome], max(self.at - time.monotonic(), 0))
        if not outcome.done():
            raise UnavailableError(f"{step} took longer than the caller could wait.")
        return outcome.result()


def _places(_workspace: Workspace) -> defaultdict[tuple[str, str], threading.Semaphore]:
    return defaultdict(lambda: threading.Semaphore(_MOST_UNDER_WAY))
