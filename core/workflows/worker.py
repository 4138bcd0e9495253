"""The one process that runs a data folder's jobs: the server, or else a command that waits for one."""

import logging
import threading
import time
from collections.abc import Generator
from contextlib import closing

from filelock import FileLock, Timeout
from sqlmodel import col, select

from core.base.errors import UnavailableError
from core.base.workspace import Access, Workspace
from core.workflows.jobs import ACTIVE, get_job
from db.tables.judging import JobRow

_log = logging.getLogger(__name__)

# Starting DBOS takes a second of CPU, and a server that has just come back has its agents' backlog to take.
_SERVER_HEAD_START_S = 60


class Worker:
    """Waits its turn for the folder's lock, which the system frees when a process dies.

    It starts after `delay_s`, or as soon as there is a job.
    """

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
        self._wait_for_a_job(until=time.monotonic() + delay_s)
        lock, delay_s = FileLock(self._workspace.home / "jobs.lock", blocking=False), 0
        while not self._closing.wait(delay_s):
            try:
                with lock:
                    self._work()
            except Timeout:
                delay_s = self._interval_s
            except Exception as error:
                _log.exception("Jobs cannot run. Trying again in a minute.")
                self.failure, delay_s = error, 60

    def _wait_for_a_job(self, until: float) -> None:
        while time.monotonic() < until and not self._closing.wait(self._interval_s):
            with self._workspace.database.read() as session:
                if session.exec(select(JobRow.key).where(col(JobRow.status).in_(ACTIVE)).limit(1)).first():
                    return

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
