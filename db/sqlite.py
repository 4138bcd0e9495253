"""SQLite: one file, for the processes of one machine."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Table, create_engine, event, func, select
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session

from db.columns import Moment
from db.database import WAIT_FOR_WRITER_S, WHOLE_DATABASE, Database, Turn
from db.inbox import Inbox, copy_into, empty_log
from db.trouble import WriteTimeoutError

_ONLY_WORKER = "local"
_COPY_AFTER_S = 2
_MOMENT = Moment()
_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "foreign_keys=ON",
    "cache_size=-32000",
    # In pages. A page that many commits changed is then copied from the log once.
    "wal_autocheckpoint=10000",
)


class Sqlite(Database):
    """All writes take turns, whatever they are for. What is appended waits in an inbox for the next one."""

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
        self._inbox = Inbox(path.with_name(f"{path.name}.inbox"))
        self._copying: threading.Timer | None = None

    @contextmanager
    def write(self, turn: Turn = WHOLE_DATABASE, *, wait_s: float | None = None) -> Iterator[Session]:
        with super().write(WHOLE_DATABASE, wait_s=wait_s) as session:
            copy_into(session.connection().connection, entries := self._inbox.uncopied())
            yield session
        self._inbox.note_copied(entries)

    def append(self, table: Table, row: dict[str, Any]) -> None:
        times = {name: _MOMENT.process_bind_param(row[name], self.engine.dialect) for name in _times(table)}
        self._inbox.add(table.name, row | times)
        if self._copying is None:
            self._copying = timer = threading.Timer(_COPY_AFTER_S, self._copy_appended)
            timer.name, timer.daemon = "vetloop-inbox", True
            timer.start()

    def appended(self, table: Table, conversation_id: str | None = None) -> list[dict[str, Any]]:
        times = _times(table)
        return [
            row | {name: _MOMENT.process_result_value(row[name], self.engine.dialect) for name in times}
            for row in self._inbox.rows(table.name, conversation_id)
        ]

    def drop_appended(self) -> bool:
        with self.write():
            pass
        return self._inbox.drop_copied()

    def new_keys(self, connection: Connection, table: Table, count: int, after: int = 0) -> Sequence[int]:
        first = max(connection.scalar(select(func.max(table.c.key))) or 0, after) + 1 if count else 0
        return range(first, first + count)

    def close(self) -> None:
        if timer := self._copying:
            timer.cancel()
            self._copy_appended(wait_s=0)
        self._inbox.close()
        super().close()

    def _copy_appended(self, wait_s: float | None = None) -> None:
        """Keep the inbox small while nothing else writes. After a failure, the next write copies it."""
        self._copying = None
        with suppress(WriteTimeoutError, DBAPIError, sqlite3.Error):
            if self._inbox.uncopied():
                with self.write(wait_s=wait_s):
                    pass

    def migrate(self, before_change: Callable[[], object] | None = None) -> None:
        # Of two processes that turn a new file to WAL at once, SQLite fails one without waiting.
        with FileLock(self._path.with_name("opening.lock")):
            super().migrate(before_change)

    def scrub(self) -> bool:
        dropped = self.drop_appended()
        with self._queue(WHOLE_DATABASE), closing(self.engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute("VACUUM")
            return empty_log(cursor) and dropped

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
        entries = self._inbox.uncopied()  # First, so that none moves out of sight between the two.
        with closing(self.engine.raw_connection()) as connection:
            connection.cursor().execute("VACUUM INTO ?", [str(path)])
        with closing(sqlite3.connect(path)) as copy, copy:
            copy.execute("PRAGMA foreign_keys=ON")
            copy_into(copy, entries)

    def empty(self, connection: Connection, tables: Sequence[Table]) -> None:
        for table in reversed(tables):
            connection.execute(table.delete())

    def after_filling(self, connection: Connection, tables: Sequence[Table]) -> None:
        """Do nothing: SQLite counts on from the largest key by itself."""

    def damage(self) -> str | None:
        with self.engine.connect() as connection:
            finding = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one())
        return self._inbox.damage() if finding == "ok" else " ".join(finding.split())


def _times(table: Table) -> list[str]:
    return [column.name for column in table.c if isinstance(column.type, Moment)]


def _url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    # The driver's own BEGIN comes too late to give a reader one snapshot, so `_begin` sends it.
    connection.isolation_level = None
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    options = connection.get_execution_options()
    if "turn" not in options:
        connection.exec_driver_sql("BEGIN")
        return
    with closing(connection.connection.cursor()) as cursor:
        cursor.execute(f"PRAGMA busy_timeout={options['lock_within_ms']}")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            cursor.execute(f"PRAGMA busy_timeout={WAIT_FOR_WRITER_S * 1000}")
