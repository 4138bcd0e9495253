"""Who waits for whom on PostgreSQL. Each project has two locks: one for decisions, and one for arrivals.

A decision takes the lock on arrivals too, before its first statement that touches them. So no caller has to
know what a function touches. A decision that never looks at a run or a score goes on beside ingest, and one
that does sees no batch half stored. Ingest may read what was decided, as if it had come just before or after.
It may not write there, since taking the locks in the other order could deadlock.
"""

import re
import zlib
from typing import Any

from sqlalchemy import Connection

from db.database import Turn
from db.trouble import OutOfTurnError

# The first halves of advisory locks' keys. Every write shares the first, or has it alone.
DATABASE, DECISIONS, ARRIVALS, WORKERS, SEQUENCES = 0x56_4C_57, 0x56_4C_44, 0x56_4C_41, 0x56_4C_53, 0x56_4C_4B
# All that ingest writes.
ARRIVAL_TABLES = frozenset(
    {"runs", "run_bodies", "run_tags", "run_text", "open_traces", "trace_spans", "last_arrivals"}
    | {"scores", "dimensions", "series", "observations", "exposures", "case_uses"}
    | {"imports", "imported_runs", "import_notes"}
)
_NAMES_ONE = re.compile(rf"\b(?:{'|'.join(ARRIVAL_TABLES)})\b")
_WRITES = re.compile(r'\s*(?:INSERT INTO|UPDATE|DELETE FROM) "?(\w+)')
_HOLDING = "the turn of a write that has only one of the locks"


def begin(connection: Connection) -> None:
    options = connection.get_execution_options()
    turn: Turn | None = options.get("turn")
    connection.info.pop(_HOLDING, None)
    if turn is None:
        if within_ms := options.get("lock_within_ms"):
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {within_ms}")
        return
    locks = f"pg_advisory_xact_lock({DATABASE}, 0)"
    if turn.project is not None:
        locks = f"pg_advisory_xact_lock_shared({DATABASE}, 0), {_lock(turn.project, arrivals=turn.arrivals)}"
    # A snapshot would be taken before the lock is won, and miss what its last holder wrote.
    isolation = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
    connection.exec_driver_sql(f"{isolation}; {_taking(locks, options['lock_within_ms'])}")
    if turn.project is not None:
        connection.info[_HOLDING] = turn


def before_statement(connection: Connection, _cursor: Any, statement: str, *_rest: Any) -> None:
    turn: Turn | None = connection.info.get(_HOLDING)
    if turn and turn.arrivals:
        if (written := _WRITES.match(statement)) and written[1] not in ARRIVAL_TABLES:
            raise OutOfTurnError(written[1])
    # A word that only looks like a table's name costs a wait, and nothing else.
    elif turn and _NAMES_ONE.search(statement):
        del connection.info[_HOLDING]
        within_ms = connection.get_execution_options()["lock_within_ms"]
        connection.exec_driver_sql(_taking(_lock(str(turn.project), arrivals=True), within_ms))


def _lock(project: str, *, arrivals: bool) -> str:
    """Two projects whose names have the same hash merely take turns."""
    return (
        f"pg_advisory_xact_lock({ARRIVALS if arrivals else DECISIONS}, {zlib.crc32(project.encode()) >> 1})"
    )


def _taking(locks: str, within_ms: int) -> str:
    return f"SET LOCAL lock_timeout = {within_ms}; SELECT {locks}; SET LOCAL lock_timeout = 0"
