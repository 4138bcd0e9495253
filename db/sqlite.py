"""SQLite: one file, for the processes of one machine."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Table, create_engine, event

from db.database import WAIT_FOR_WRITER_S, Database

_ONLY_WORKER = "local"
_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "cache_size=-32000",
    # In pages. A page that many commits changed is then copied from the log once.
    "wal_autocheckpoint=10000",
)


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        engine = create_engine(
            _url(path),
            connect_args={"timeout": WAIT_FOR_WRITER_S},
            max_overflow=-1,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        event.listen(engine, "connect", _configure)
        event.listen(engine, "begin", _begin)
        super().__init__(engine, str(path), _url(path.with_name("jobs.db")))
        self._path = path

    def migrate(self, before_change: Callable[[], object] | None = None) -> None:
        # Of two processes that turn a new file to WAL at once, SQLite fails one without waiting.
        with FileLock(self._path.with_name("opening.lock")):
            super().migrate(before_change)

    def scrub(self) -> bool:
        with self._write_lock, closing(self.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not cursor.fetchall()[0][0]

    @contextmanager
    def register_worker(self) -> Iterator[str | None]:
        lock = FileLock(self._path.with_name("jobs.lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            yield None
            return
        try:
            yield _ONLY_WORKER
        finally:
            lock.release()

    def workers(self) -> set[str]:
        with self.register_worker() as free:
            return set() if free else {_ONLY_WORKER}

    def write_copy(self, path: Path) -> None:
        with closing(self.engine.raw_connection()) as connection:
            connection.cursor().execute("VACUUM INTO ?", [str(path)])

    def empty(self, connection: Connection, tables: Sequence[Table]) -> None:
        for table in reversed(tables):
            connection.execute(table.delete())

    def after_filling(self, connection: Connection, tables: Sequence[Table]) -> None:
        """Do nothing: SQLite counts on from the largest key by itself."""

    def damage(self) -> str | None:
        with self.engine.connect() as connection:
            finding = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one())
        return None if finding == "ok" else " ".join(finding.split())


def _url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    # The driver's own BEGIN comes too late to give a reader one snapshot, so `_begin` sends it.
    connection.isolation_level = None
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    if not (within_ms := connection.get_execution_options().get("lock_within_ms")):
        connection.exec_driver_sql("BEGIN")
        return
    with closing(connection.connection.cursor()) as cursor:
        cursor.execute(f"PRAGMA busy_timeout={within_ms}")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            cursor.execute(f"PRAGMA busy_timeout={WAIT_FOR_WRITER_S * 1000}")
