"""A small SQLite file beside the database, for rows that cannot wait for its one write lock.

Each write to the database begins by copying them in. That can be repeated, so a crash loses and doubles none.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from filelock import FileLock

from db.database import WAIT_FOR_WRITER_S

# A read that began before a row was copied looks for it here.
_KEPT_AFTER_COPYING_S = 10
# Rows are JSON, so that the file needs no migration. A number is never used twice.
_SET_UP = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=FULL;
PRAGMA secure_delete=ON;
CREATE TABLE IF NOT EXISTS entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT, table_name TEXT, conversation_id TEXT, content BLOB
);
CREATE INDEX IF NOT EXISTS by_conversation ON entries (conversation_id) WHERE conversation_id IS NOT NULL;
CREATE TABLE IF NOT EXISTS copied (up_to INTEGER PRIMARY KEY, at REAL);
"""
_COPIED_BY = "(SELECT coalesce(max(up_to), 0) FROM copied WHERE at <= ?)"


class Entry(NamedTuple):
    number: int
    table: str
    content: bytes


class Inbox:
    """The file is made for the first row, so a backup or a database without guidance has none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def add(self, table: str, row: dict[str, Any]) -> None:
        with self._opened() as connection:
            values = table, row.get("conversation_id"), orjson.dumps(row)
            connection.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?)", values)

    def rows(self, table: str, conversation_id: str | None) -> list[dict[str, Any]]:
        """A table's rows, newest first, including those that were copied a moment ago."""
        query = f"SELECT content FROM entries WHERE table_name = ? AND number > {_COPIED_BY}"
        values = [table, time.time() - _KEPT_AFTER_COPYING_S]
        if conversation_id is not None:
            query, values = f"{query} AND conversation_id = ?", [*values, conversation_id]
        return [orjson.loads(row) for (row,) in self._read(f"{query} ORDER BY number DESC", values)]

    def uncopied(self) -> list[Entry]:
        query = f"SELECT number, table_name, content FROM entries WHERE number > {_COPIED_BY} ORDER BY number"
        return [*map(Entry._make, self._read(query, [float("inf")]))]

    def note_copied(self, entries: Sequence[Entry]) -> None:
        """If this fails, as on a full disk, they are only copied again."""
        if entries:
            with suppress(sqlite3.Error), self._opened() as connection, connection:
                connection.execute("BEGIN IMMEDIATE")
                connection.execute(
                    "INSERT OR IGNORE INTO copied VALUES (?, ?)", [entries[-1].number, time.time()]
                )
                _drop(connection, time.time() - _KEPT_AFTER_COPYING_S)

    def drop_copied(self) -> bool:
        """Leave no trace of the rows that were copied. False if another process held on to them."""
        if not self.path.exists():
            return True
        with self._opened() as connection:
            _drop(connection, float("inf"))
            return empty_log(connection)

    def damage(self) -> str | None:
        try:
            findings = [finding for (finding,) in self._read("PRAGMA quick_check(1)", []) if finding != "ok"]
        except sqlite3.DatabaseError as error:
            findings = [str(error)]
        return next((f"{self.path.name}: {' '.join(finding.split())}" for finding in findings), None)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _read(self, query: str, values: Sequence[object]) -> list[Any]:
        if not (self._connection or self.path.exists()):
            return []
        with self._opened() as connection:
            return connection.execute(query, values).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._connection is None:
                # Of two processes that turn a new file to WAL at once, SQLite fails one without waiting.
                with FileLock(self.path.with_name("inbox.lock")):
                    connection = sqlite3.connect(
                        self.path, WAIT_FOR_WRITER_S, isolation_level=None, check_same_thread=False
                    )
                    connection.executescript(_SET_UP)
                self._connection = connection
            yield self._connection


def empty_log(database: Any) -> bool:
    """Empty a SQLite connection's write-ahead log. False if a reader held on to it.

    SQLite waits for readers by itself, but not for another process's checkpoint.
    """
    deadline = time.monotonic() + WAIT_FOR_WRITER_S
    while (
        busy := database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
    ) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not busy


def copy_into(database: Any, entries: Sequence[Entry]) -> None:
    """Insert the rows that a SQLite connection lacks, by their columns' names, whatever its schema is."""
    rows = [(entry.table, orjson.loads(entry.content)) for entry in entries]
    for (table, names), alike in groupby(rows, lambda pair: (pair[0], tuple(pair[1]))):
        columns, marks = ", ".join(f'"{name}"' for name in names), ", ".join("?" * len(names))
        statement = f'INSERT OR IGNORE INTO "{table}" ({columns}) VALUES ({marks})'
        for _, row in alike:
            # If the database was swapped for another, a row may refer to what it never held.
            with suppress(sqlite3.IntegrityError):
                database.execute(statement, [*map(_as_stored, row.values())])


def _as_stored(value: object) -> object:
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value


def _drop(connection: sqlite3.Connection, copied_by: float) -> None:
    connection.execute(f"DELETE FROM entries WHERE number <= {_COPIED_BY}", [copied_by])
    connection.execute(f"DELETE FROM copied WHERE up_to < {_COPIED_BY}", [copied_by])
