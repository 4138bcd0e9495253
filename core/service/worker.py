"""What runs the jobs in a process: a server, `vetloop worker`, or a command that waits for its job."""

import logging
import threading
import time
from collections.abc import Generator
from contextlib import closing

from sqlmodel import col, select

from core.base.errors import StorageError, UnavailableError
from core.base.storage import reported
from core.base.workspace import Access, Workspace
from core.jobs import ACTIVE, get_job
from db.tables.judging import JobRow

_log = logging.getLogger(__name__)

# Starting DBOS takes a second of CPU, and a server that has just come back has its agents' backlog to take.
_SERVER_HEAD_START_S = 60
_PAUSE_AFTER_FAILURE_S = 5
_WAIT_AT_STOP_S = 30


class Worker:
    """Runs jobs in a thread. SQLite allows one worker, which the others wait for; PostgreSQL any number.

    It starts after `delay_s`, or as soon as there is a job. A `stand_in` starts only if no other is at work.
    """

    def __init__(
        self, workspace: Workspace, *, delay_s: float = 0, interval_s: float = 1, stand_in: bool = False
    ) -> None:
        self._workspace = workspace
        self._stand_in = stand_in
        self._interval_s = interval_s
        self._starts_at = time.monotonic() + delay_s
        self._closing = threading.Event()
        self.failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="vetloop-jobs", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        # DBOS waits without end for a database that has gone away.
        self._thread.join(_WAIT_AT_STOP_S)

    def _run(self) -> None:
        pause_s = 0.0
        while not self._closing.wait(pause_s):
            try:
                with reported():
                    self._try_to_register()
                pause_s = self._interval_s
            except Exception as error:
                if self.failure is None or str(error) != str(self.failure):
                    _log.error("Jobs wait: %s", error, exc_info=not isinstance(error, StorageError))
                self.failure, pause_s = error, _PAUSE_AFTER_FAILURE_S

    def _try_to_register(self) -> None:
        if not (self._stand_in and self._workspace.database.workers()):
            with self._workspace.database.register_worker() as worker_id:
                if worker_id:
                    self._work(worker_id)

    def _work(self, worker_id: str) -> None:
        while time.monotonic() < self._starts_at and not self._has_a_job():
            if self._closing.wait(self._interval_s):
                return
        from core.service.durable import Durable

        with closing(Durable(self._workspace, worker_id)) as durable:
            durable.launch()
            # A lost connection ends the registration, and others then take this process's jobs for orphans.
            while not self._closing.is_set() and worker_id in self._workspace.database.workers():
                durable.take_over()
                durable.dispatch()
                self.failure = None
                self._closing.wait(self._interval_s)

    def _has_a_job(self) -> bool:
        with self._workspace.read() as session:
            return bool(
                session.exec(select(JobRow.key).where(col(JobRow.status).in_(ACTIVE)).limit(1)).first()
            )


def start_jobs(workspace: Workspace) -> None:
    workspace.service(_server_worker)


def follow(access: Access, key: int) -> Generator[JobRow]:
    """The job's state, a few times a second until it ends. With no server up, this process does the work."""
    with closing(Worker(access.workspace, interval_s=0.2, stand_in=True)) as worker:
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
