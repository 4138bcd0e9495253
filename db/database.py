"""Transactions, and what else the engine asks of SQLite and PostgreSQL alike."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, Table
from sqlmodel import Session

from db import migrations
from db.trouble import WriteTimeoutError

WAIT_FOR_WRITER_S = 30


class Database(ABC):
    """A database and its transactions.

    A read sees one snapshot. A write first takes the one lock that all processes share.

    So what a writer reads still holds when it commits, and keys are committed in rising order, which
    cursors and caches rely on.
    """

    def __init__(self, engine: Engine, location: str, jobs_url: URL) -> None:
        self.engine = engine
        self.location = location  # For messages: it holds no password.
        self.jobs_url = jobs_url
        # Threads queue here, where they hold no connection and a busy writer cannot starve them.
        self._write_lock = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Open a write transaction, which holds the write lock.

        The waits for other threads and for other processes have one limit between them.
        """
        began = time.monotonic()
        if not self._write_lock.acquire(timeout=WAIT_FOR_WRITER_S):
            raise WriteTimeoutError(f"no write lock within {WAIT_FOR_WRITER_S} seconds")
        try:
            left_ms = 1000 * (WAIT_FOR_WRITER_S - (time.monotonic() - began))
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                # PostgreSQL takes 0 for no limit.
                session.connection(execution_options={"lock_within_ms": max(int(left_ms), 1)})
                yield session
        finally:
            self._write_lock.release()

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
