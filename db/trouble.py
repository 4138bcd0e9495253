"""Telling a database that cannot serve for now from a statement that could never work."""

import sqlite3
from typing import Literal

from sqlalchemy.exc import DBAPIError, OperationalError

Trouble = Literal["away", "busy", "full", "read-only", "damaged"]

_BY_SQLITE_CODE: dict[int, Trouble] = {
    sqlite3.SQLITE_CANTOPEN: "away",
    sqlite3.SQLITE_IOERR: "away",
    sqlite3.SQLITE_BUSY: "busy",
    sqlite3.SQLITE_PROTOCOL: "busy",
    sqlite3.SQLITE_FULL: "full",
    sqlite3.SQLITE_READONLY: "read-only",
    sqlite3.SQLITE_CORRUPT: "damaged",
    sqlite3.SQLITE_NOTADB: "damaged",
}
# By PostgreSQL's error code, or else by its class, which is the first two characters.
_BY_SQLSTATE: dict[str, Trouble] = {
    "08": "away",
    "57": "away",
    "58": "away",
    "25P03": "away",
    "40": "busy",
    "53": "busy",
    "55P03": "busy",
    "57014": "busy",
    "53100": "full",
    "25006": "read-only",
    "XX001": "damaged",
    "XX002": "damaged",
}


class WriteTimeoutError(Exception):
    """Other threads of this process were writing for as long as a writer waits."""


class OutOfTurnError(Exception):
    """A write for arrivals came to change something else. It can be done again as a decision."""


def trouble_in(error: Exception) -> Trouble | None:
    if isinstance(error, WriteTimeoutError):
        return "busy"
    cause = error.orig if isinstance(error, DBAPIError) else error
    if code := getattr(cause, "sqlite_errorcode", None):
        return _BY_SQLITE_CODE.get(code & 0xFF)  # The higher bits only refine it.
    if state := getattr(cause, "sqlstate", None):
        return _BY_SQLSTATE.get(state) or _BY_SQLSTATE.get(state[:2])
    # A server that cannot be reached sends no code.
    return "away" if isinstance(error, OperationalError) else None
