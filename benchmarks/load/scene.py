"""One run: start everything, let the fault strike, wait for all work to go on again, and count."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

from pydantic import SecretStr

from benchmarks.load import faults, judging, projects, reviewers, senders
from benchmarks.load.databases import Database, Postgres, Sqlite
from benchmarks.load.fleet import Process
from benchmarks.load.ledger import Ledger
from benchmarks.load.projects import PROJECTS
from benchmarks.load.reckoning import reckon
from core.base.errors import StorageError
from core.base.settings import Settings
from core.base.workspace import Workspace

_ACTIVITIES = (*senders.WAYS, *reviewers.ACTIVITIES, judging.ACTIVITY)
_ACTOR = "benchmark"
_PATIENCE_S = 180


@dataclass(frozen=True)
class Plan:
    fault: str
    database: str
    seconds: float
    senders: int
    reviewers: int
    workers: int
    servers: int


class Scene:
    """One run of the load benchmark.

    The data goes on `disk`. The logs and the SDK's queue go in `folder`, which never fills.
    """

    def __init__(self, plan: Plan, folder: Path, disk: Path) -> None:
        self._plan, self._folder, self._disk = plan, folder, disk
        self._home = disk / "home"
        self._ledger = Ledger()
        self._stopping = threading.Event()

    def play(self) -> dict[str, object]:
        ledger = self._ledger
        with ExitStack() as stack:
            on_sqlite = self._plan.database == "sqlite"
            database: Database = Sqlite(self._home) if on_sqlite else Postgres(self._disk, self._folder)
            stack.callback(database.close)
            url = database.variables.get("VETLOOP_DATABASE_URL")
            settings = Settings(home=self._home, database_url=SecretStr(url) if url else None)
            workspace = stack.enter_context(closing(Workspace(settings)))
            model_url = stack.enter_context(judging.scripted_model(ledger))
            processes = list(self._start_processes(database, stack))
            urls = [process.url for process in processes if process.serves]
            with self._at_work([*self._senders(urls), *self._team(workspace, urls, model_url)]):
                self._wait_for_every_activity("before the fault")
                self._strike(database, processes)
                back_after_s = self._wait_for_every_activity("after the fault")
            _wait_until(
                lambda: not any(judging.has_active_job(workspace.access(p, _ACTOR)) for p in PROJECTS)
            )
            for process in processes:
                if not process.lives:
                    ledger.problem(f"{process.name} ended by itself")
            workspace.database.drop_appended()
            with workspace.read() as session:
                counts = reckon(session, ledger)
        return {
            "stored": counts,
            "back_after_s": back_after_s,
            "events": dict(sorted(ledger.events.items())),
            "tracebacks_in_logs": sum(one.log.read_text().count("Traceback (most") for one in processes),
            "problems": dict(ledger.problems),
        }

    def _start_processes(self, database: Database, stack: ExitStack) -> Iterator[Process]:
        """Start the workers and the servers.

        Workers come first, so that on SQLite one of them gets the jobs.
        """
        for role, count in (("worker", self._plan.workers), ("server", self._plan.servers)):
            for number in range(1, count + 1):
                log = self._folder / f"{role}-{number}.txt"
                process = Process(self._home, database.variables, log, serves=role == "server")
                stack.callback(process.kill)
                yield process

    def _senders(self, urls: Sequence[str]) -> Iterator[Callable[[], None]]:
        for number, way in zip(range(self._plan.senders), cycle(senders.WAYS.values())):
            url, project = urls[number % len(urls)], PROJECTS[number // 2 % len(PROJECTS)]
            state = self._folder / f"sender-{number}"
            yield partial(way, senders.Sender(url, project, state, self._ledger, self._stopping))

    def _team(
        self, workspace: Workspace, urls: Sequence[str], model_url: str
    ) -> Iterator[Callable[[], None]]:
        everyone = [f"reviewer-{number + 1}" for number in range(self._plan.reviewers)]
        servers = cycle(urls)
        for place, project in enumerate(PROJECTS):
            access, names = workspace.access(project, _ACTOR), everyone[place :: len(PROJECTS)]
            audit = projects.set_up(access, model_url, names or everyone)
            yield partial(judging.keep_workers_busy, access, self._ledger, self._stopping)
            for name in names:
                yield reviewers.Reviewer(
                    name, next(servers), project, audit, self._ledger, self._stopping
                ).work

    @contextmanager
    def _at_work(self, clients: Sequence[Callable[[], None]]) -> Iterator[None]:
        with ThreadPoolExecutor(len(clients)) as pool:
            working = [pool.submit(client) for client in clients]
            try:
                yield
            finally:
                self._stopping.set()
        for client in working:
            client.result()

    def _strike(self, database: Database, processes: Sequence[Process]) -> None:
        seconds = self._plan.seconds
        if self._plan.fault == "kills":
            faults.kill_in_turn(processes, seconds, self._ledger)
            return
        if self._plan.fault == "outage":
            faults.take_away(database, seconds)
        else:
            faults.fill(self._disk, database, seconds, self._ledger)
        if not _wait_until(lambda: self._ledger.events[senders.REFUSED] > 0, patience_s=2):
            self._ledger.problem("no request was refused, so the fault was too short to show anything")

    def _wait_for_every_activity(self, when: str) -> dict[str, float | None]:
        """Wait for every activity to succeed again, and return the seconds that each took."""
        first_success = partial(self._ledger.first_success, since=time.monotonic())
        _wait_until(lambda: None not in map(first_success, _ACTIVITIES))
        waits = {activity: first_success(activity) for activity in _ACTIVITIES}
        for activity in (activity for activity, wait in waits.items() if wait is None):
            self._ledger.problem(f"no {activity} within {_PATIENCE_S} seconds {when}")
        return waits


def _wait_until(condition: Callable[[], bool], patience_s: float = _PATIENCE_S) -> bool:
    deadline = time.monotonic() + patience_s
    while time.monotonic() < deadline:
        with suppress(StorageError):
            if condition():
                return True
        time.sleep(0.2)
    return False
