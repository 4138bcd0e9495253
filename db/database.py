"""Transactions, and what else the engine asks of SQLite and PostgreSQL alike."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import URL, Connection, Engine, Table
from sqlmodel import Session

from db import migrations
from db.trouble import WriteTimeoutError

WAIT_FOR_WRITER_S = 30


@dataclass(frozen=True)
class Turn:
    """What a write is for: one project's decisions, its arriving runs and scores, or the whole database."""

    project: str | None = None
    arrivals: bool = False


WHOLE_DATABASE = Turn()


class Database(ABC):
    """A database and its transactions.

    A read sees one snapshot. A write first waits for its turn, so what it reads still holds when it commits.

    Within a project, a table's keys are committed in rising order, which cursors and caches rely on.
    Across projects they are not, and nor are those of rows that were appended.
    """

    def __init__(self, engine: Engine, location: str, jobs_url: URL) -> None:
        self.engine = engine
        self.location = location  # For messages: it holds no password.
        self.jobs_url = jobs_url
        # Threads queue here, where they hold no connection and a busy writer cannot starve them.
        self._queues: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()
        self._finding_queue = threading.Lock()

    @contextmanager
    def read(self, *, wait_s: float | None = None) -> Iterator[Session]:
        """Open a read transaction. `wait_s` limits the wait for a table that is being scrubbed."""
        with Session(self.engine, expire_on_commit=False) as session:
            if wait_s is not None:
                session.connection(execution_options={"lock_within_ms": _milliseconds(wait_s)})
            yield session

    @contextmanager
    def write(self, turn: Turn = WHOLE_DATABASE, *, wait_s: float | None = None) -> Iterator[Session]:
        """Open a write transaction.

        The waits for other threads and for other processes have one limit between them.
        """
        wait_s = WAIT_FOR_WRITER_S if wait_s is None else wait_s
        began, queue = time.monotonic(), self._queue(turn)
        if not queue.acquire(timeout=wait_s):
            raise WriteTimeoutError(f"no write lock within {wait_s:g} seconds")
        try:
            options = {"turn": turn, "lock_within_ms": _milliseconds(wait_s - (time.monotonic() - began))}
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                session.connection(execution_options=options)
                yield session
        finally:
            queue.release()

    def _queue(self, turn: Turn) -> "threading.RLock":
        with self._finding_queue:
            return self._queues.setdefault(turn, threading.RLock())

    def migrate(self, before_change: Callable[[], object] | None = None) -> None:
        """Bring the database to the current schema.

        `before_change` runs if there is an older schema, when nobody else can write any more.
        """
        with self.read() as session:
            if migrations.is_current(session.connection()):
                return
        with self.write() as session:
            if not migrations.is_current(connection := session.connection()):
                if before_change and migrations.revision_of(connection):
                    before_change()
                migrations.upgrade(connection)

    def close(self) -> None:
        self.engine.dispose()

    @abstractmethod
    def append(self, table: Table, row: dict[str, Any]) -> None:
        """Store a row durably, without waiting for any writer. It needs every column, and a unique `id`.

        Every later write finds it in its table. A read may find it only in `appended`.
        """

    @abstractmethod
    def appended(self, table: Table, conversation_id: str | None = None) -> list[dict[str, Any]]:
        """The rows that a read may not find in the table yet, newest first. Some may be there as well."""

    @abstractmethod
    def drop_appended(self) -> bool:
        """Keep the appended rows only in their tables. False if a reader held on to another copy."""

    @abstractmethod
    def new_keys(self, connection: Connection, table: Table, count: int, after: int = 0) -> Sequence[int]:
        """Rising keys, all past `after`, for rows that this write is about to insert.

        Insert them before you ask again.
        """

    @abstractmethod
    def scrub(self) -> bool:
        """Rewrite the files, so that nothing deleted lingers in them. False if a reader held on to it."""

    @abstractmethod
    def register_worker(self) -> AbstractContextManager[str | None]:
        """Register a worker, and give the id under which to run jobs, or None if there is no room.

        The id is freed when the process dies.
        """

    @abstractmethod
    def workers(self) -> set[str]:
        """The ids of the workers that are registered now."""

    @abstractmethod
    def write_copy(self, path: Path) -> None:
        """Write one snapshot of every table as a new SQLite file. Writers go on meanwhile."""

    @abstractmethod
    def empty(self, connection: Connection, tables: Sequence[Table]) -> None:
        """Delete every row of the tables, which come with each after those that it refers to."""

    @abstractmethod
    def after_filling(self, connection: Connection, tables: Sequence[Table]) -> None:
        """Bring key sequences and statistics up to date.

        Call it once rows have been put in with their own keys.
        """

    @abstractmethod
    def damage(self) -> str | None:
        """What is wrong with the way that the data is kept, if anything."""


def _milliseconds(seconds: float) -> int:
    return max(int(1000 * seconds), 1)  # PostgreSQL takes 0 for no limit.
