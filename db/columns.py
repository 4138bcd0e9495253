"""Column types that mean the same on every database."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import JSON, BigInteger, Dialect, Integer, MetaData, String, TypeDecorator
from sqlmodel import AutoString, Field

# As SQLite has them: whole numbers of 64 bits, and text in the order of its code points.
WHOLE = Integer().with_variant(BigInteger(), "postgresql")
TEXT = String().with_variant(String(collation="C"), "postgresql")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_set_time: ContextVar[datetime | None] = ContextVar("set_time", default=None)


def now() -> datetime:
    return _set_time.get() or datetime.now(UTC)


@contextmanager
def clock_set_to(moment: datetime) -> Iterator[None]:
    """Make `now` return `moment`, for the demo and for tests, which live through weeks in seconds.

    Other threads keep the real time.
    """
    token = _set_time.set(moment)
    try:
        yield
    finally:
        _set_time.reset(token)


class Moment(TypeDecorator[datetime]):
    """A time stored as microseconds since 1970: compact in an index, and free of time zones."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + int(value) * _MICROSECOND


def use_portable_types(tables: MetaData) -> None:
    """Give columns the types `WHOLE` and `TEXT`, so that a table can declare a plain `int` or `str`."""
    for table in tables.tables.values():
        for column in table.c:
            if type(column.type) is Integer:
                column.type = WHOLE
            elif type(column.type) is AutoString:
                column.type = TEXT


def key_field() -> Any:
    """A number that the database assigns when the row is flushed."""
    return Field(default=None, primary_key=True)


def project_field(*, primary_key: bool = False) -> Any:
    return Field(foreign_key="projects.key", primary_key=primary_key)


def now_field() -> Any:
    return Field(default_factory=now, sa_type=Moment)


def time_field() -> Any:
    return Field(default=None, sa_type=Moment)


def json_field(empty: type[dict[str, Any]] | type[list[Any]] = dict) -> Any:
    return Field(default_factory=empty, sa_type=JSON)
