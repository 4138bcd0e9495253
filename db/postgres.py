"""PostgreSQL, for several machines. It is set up to answer as SQLite does."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, Connection, NullPool, Table, create_engine, event, func, select, text

from db import migrations
from db import postgres_locks as locks
from db.copying import copy_rows, stored_tables
from db.database import Database
from db.postgres_scrubbing import HERE, scrub
from db.sqlite import Sqlite

_SESSION = {
    "jit": "off",  # Compiling takes longer than any of these queries.
    # A machine that vanishes gives up its worker id and its locks within half a minute.
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
_CLIENT = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
    "client_encoding": "utf8",
    "application_name": "vetloop",
}
_JSON_ESCAPE = re.compile(rb"(\\\\)|\\u0000")


class Postgres(Database):
    def __init__(self, url: URL) -> None:
        location = url.set(query={}).render_as_string()
        url = url.set(drivername="postgresql+psycopg", query=_CLIENT | dict(url.query))
        engine = create_engine(
            url,
            # A prepared statement's one plan cannot suit both a rare word and a common one.
            connect_args={"prepare_threshold": None},
            max_overflow=-1,
            pool_pre_ping=True,
            isolation_level="REPEATABLE READ",
            json_serializer=_to_json,
            json_deserializer=orjson.loads,
        )
        event.listen(engine, "connect", _configure)
        event.listen(engine, "begin", locks.begin)
        event.listen(engine, "before_cursor_execute", locks.before_statement)
        super().__init__(engine, location, url)
        self._unlocked = engine.execution_options(isolation_level="AUTOCOMMIT")
        # Its locks last as long as a connection does, so it keeps none for later.
        self._direct = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        event.listen(self._direct, "connect", _configure)

    def append(self, table: Table, row: dict[str, Any]) -> None:
        with self._unlocked.connect() as connection:
            connection.execute(table.insert(), row)

    def appended(self, table: Table, conversation_id: str | None = None) -> list[dict[str, Any]]:
        return []

    def drop_appended(self) -> bool:
        return True

    def new_keys(self, connection: Connection, table: Table, count: int, after: int = 0) -> Sequence[int]:
        if not count:
            return []
        sequence = func.pg_get_serial_sequence(table.name, table.c.key.name)
        # Earlier releases chose keys past the sequence. The lock lets only one write at a time catch it up.
        largest = max(connection.scalar(select(func.max(table.c.key))) or 0, after)
        drawing = select(func.nextval(sequence)).select_from(func.generate_series(1, count))
        if min(keys := connection.scalars(drawing).all()) <= largest:
            connection.execute(select(func.pg_advisory_xact_lock(locks.SEQUENCES, 0)))
            connection.execute(select(func.setval(sequence, largest)).where(func.nextval(sequence) < largest))
            keys = connection.scalars(drawing).all()
        return sorted(keys)

    def scrub(self) -> bool:
        with self._direct.connect() as connection:
            return scrub(connection)

    @contextmanager
    def register_worker(self) -> Iterator[str | None]:
        number = secrets.randbits(31)
        with self._direct.connect() as connection:
            taken = connection.scalar(text(f"SELECT pg_try_advisory_lock({locks.WORKERS}, {number})"))
            try:
                yield str(number) if taken else None
            finally:
                connection.invalidate()  # Closes it without a word to a server that may be gone.

    def workers(self) -> set[str]:
        held = f"locktype = 'advisory' AND classid = {locks.WORKERS} AND database = {HERE}"
        with self.engine.connect() as connection:
            return set(connection.scalars(text(f"SELECT objid::text FROM pg_locks WHERE {held}")))

    def write_copy(self, path: Path) -> None:
        with self.read() as source, closing(Sqlite(path)) as copy, copy.write() as target:
            migrations.upgrade(target.connection(), migrations.revision_of(source.connection()) or "base")
            names = [table.name for table in stored_tables(target.connection())]
            copy_rows(source.connection(), target.connection(), names)

    def empty(self, connection: Connection, tables: Sequence[Table]) -> None:
        connection.exec_driver_sql("TRUNCATE " + ", ".join(f'"{table.name}"' for table in tables))

    def after_filling(self, connection: Connection, tables: Sequence[Table]) -> None:
        for table in tables:
            if (key := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, key.name)
                connection.execute(select(func.setval(sequence, func.coalesce(func.max(key), 0) + 1, False)))
            connection.exec_driver_sql(f'ANALYZE "{table.name}"')

    def damage(self) -> str | None:
        with self.engine.connect() as connection:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
        return None if encoding == "UTF8" else f"its encoding is {encoding}, and not UTF8"


class _TextWithoutNul(StrDumperUnknown):
    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class _PlainNumber(Loader):
    """A loader that reads `numeric` as an int or a float.

    Sums and means of whole numbers would be Decimals, which mix with neither floats nor JSON.
    """

    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return int(digits) if digits.lstrip(b"-").isdigit() else float(digits)


def _to_json(value: object) -> bytes:
    """The value as JSON, with any NUL replaced.

    PostgreSQL would store a NUL in JSON, and then refuse every query that looks inside it.
    """
    packed = orjson.dumps(value)
    return _JSON_ESCAPE.sub(lambda found: found[1] or rb"\ufffd", packed) if b"\\u0000" in packed else packed


def _configure(connection: "psycopg.Connection[Any]", _record: Any) -> None:
    connection.adapters.register_dumper(str, _TextWithoutNul)
    connection.adapters.register_loader("numeric", _PlainNumber)
    connection.execute("; ".join(f"SET {name} = {value}" for name, value in _SESSION.items()))
    connection.commit()
