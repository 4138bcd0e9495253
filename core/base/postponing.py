"""Bookkeeping that guidance gives rise to, but must not wait for, such as a call's cost or a new vector."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from core.base.errors import BusyError, VetloopError
from core.base.workspace import Access, Context, Workspace

_log = logging.getLogger(__name__)

Work = Callable[[Context], object]

# Long enough for another such write to end.
BRIEF_WAIT_S = 0.05
_WAIT_AT_STOP_S = 5


def write_soon(access: Access, work: Work) -> None:
    """Do the work in a write: now if no other is under way, and otherwise in the background, in order.

    What is still waiting is lost if the process is killed. The caller has checked the actor's rights.
    """
    if not postponed_writes(access):
        try:
            with access.write("read", wait_s=BRIEF_WAIT_S) as ctx:
                work(ctx)
        except BusyError:
            pass
        else:
            return
    access.workspace.service(_Postponed).add(access, work)


def postponed_writes(access: Access) -> int:
    return len(access.workspace.service(_Postponed).waiting.get(access.project, ()))


class _Postponed:
    """A queue for each project that has one, and a thread until it is empty."""

    def __init__(self, _workspace: Workspace) -> None:
        self.waiting: dict[str, deque[tuple[Access, Work]]] = {}
        self._changed = threading.Condition()

    def add(self, access: Access, work: Work) -> None:
        with self._changed:
            if access.project not in self.waiting:
                name, project = "vetloop-postponed", access.project
                threading.Thread(target=self._catch_up, args=[project], name=name, daemon=True).start()
            self.waiting.setdefault(access.project, deque()).append((access, work))

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.waiting, _WAIT_AT_STOP_S)

    def _catch_up(self, project: str) -> None:
        with self._changed:
            queue = self.waiting[project]
        while True:
            access, work = queue[0]
            try:
                with access.write("read") as ctx:
                    work(ctx)
            except BusyError:
                continue
            except Exception as error:
                _log.error(
                    "A write failed in %s: %s", project, error, exc_info=not isinstance(error, VetloopError)
                )
            with self._changed:
                queue.popleft()
                if not queue:
                    del self.waiting[project]
                    self._changed.notify_all()
                    return
