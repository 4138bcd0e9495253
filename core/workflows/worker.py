"""The one process that runs a data folder's jobs: the server, or else a command that waits for one."""

import logging
import threading
import time
from collections.abc import Generator
from contextlib import closing

from filelock import FileLock, Timeout

from core.base.errors import UnavailableError
from core.base.workspace import Access, Workspace
from core.workflows.jobs import ACTIVE, get_job
from db.tables.judging import JobRow

_log = logging.getLogger(__name__)

# Importing DBOS takes a second of CPU, which the server's first answer should not wait for.
_SERVER_HEAD_START_S = 3


class Worker:
    """Waits its turn for the folder's lock, which the system frees when a process dies."""

    def __init__(self, workspace: Workspace, *, delay_s: float = 0, interval_s: float = 1) -> None:
        self._workspace = workspace
        self._interval_s = interval_s
        self._closing = threading.Event()
        self.failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=[delay_s], name="vetloop-jobs", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self, delay_s: float) -> None:
        lock = FileLock(self._workspace.home / "jobs.lock", blocking=False)
        while not self._closing.wait(delay_s):
            try:
                with lock:
                    self._work()
            except Timeout:
                delay_s = self._interval_s
            except Exception as error:
                _log.exception("Jobs cannot run. Trying again in a minute.")
                self.failure, delay_s = error, 60

    def _work(self) -> None:
        from core.workflows.durable import Durable

        with closing(Durable(self._workspace)) as durable:
            durable.launch()
            durable.dispatch()
            while not self._closing.wait(self._interval_s):
                durable.dispatch()


def start_jobs(workspace: Workspace) -> None:
    workspace.service(_server_worker)


def follow(access: Access, key: int) -> Generator[JobRow]:
    """The job's state, a few times a second until it ends. With no server up, this process does the work."""
    with closing(Worker(access.workspace, interval_s=0.2)) as worker:
        while worker.failure is None:
            with access.read() as ctx:
                job = get_job(ctx, key)
            yield job
            if job.status not in ACTIVE:
                return
            time.sleep(0.2)
    raise UnavailableError(f"Jobs cannot run: {worker.failure}")


def _server_worker(workspace: Workspace) -> Worker:
    return Worker(workspace, delay_s=_SERVER_HEAD_START_S)
