"""Rewriting PostgreSQL's tables, so that nothing deleted lingers in their files, while guidance goes on."""

import time

from sqlalchemy import Connection, text
from sqlalchemy.exc import OperationalError
from sqlmodel import SQLModel

from db import fulltext
from db.copying import SPARE_TABLE
from db.database import WAIT_FOR_WRITER_S
from db.postgres_locks import DATABASE
from db.trouble import trouble_in

HERE = "(SELECT oid FROM pg_database WHERE datname = current_database())"
# Every call reads these, and no row of them is ever changed or deleted.
_ONLY_GROWING = {"projects", "history"}
# Every call writes to this one, which can be large.
_LOG = "guidance"
_ROWS_AT_ONCE = 20_000
# Readers queue behind whoever waits to have a table alone, so that wait is short, and is repeated.
_WAIT_FOR_TABLE_MS, _PAUSE_S = 20, 0.1


def scrub(connection: Connection) -> bool:
    """`connection` commits each statement by itself. False if a reader held on to old rows."""
    # One at a time, since all would use the same spare table. A query that waited would hold a snapshot.
    while not connection.scalar(text(f"SELECT pg_try_advisory_lock({DATABASE}, 1)")):
        time.sleep(_PAUSE_S)
    names = [
        name for name in [*SQLModel.metadata.tables, fulltext.TABLE] if name not in {*_ONLY_GROWING, _LOG}
    ]
    # The planner's statistics hold samples of values, so they are replaced and rewritten too.
    return (
        _outwait_readers(connection)
        and all(_alone(connection, f'VACUUM (FULL, ANALYZE) "{name}"') for name in names)
        and _rewrite_log(connection)
        and _outwait_readers(connection)
        and _alone(connection, "VACUUM FULL pg_statistic")
    )


def _rewrite_log(connection: Connection) -> bool:
    """Rewrite the log while its rows wait in a table that inherits from it, where every query finds them.

    If this is cut short, the rows stay readable there, and the next scrub brings them back.
    """
    like = f"(LIKE {_LOG} INCLUDING INDEXES) INHERITS ({_LOG})"
    connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {SPARE_TABLE} {like}")
    _move(connection, _LOG, SPARE_TABLE)
    rewritten = _outwait_readers(connection)
    if rewritten:
        connection.exec_driver_sql(f"VACUUM (TRUNCATE false) {_LOG}")
        rewritten = _alone(connection, f"VACUUM FULL {_LOG}")
    _move(connection, SPARE_TABLE, _LOG)
    # Before the spare table goes, so that the statistics of both together are replaced too.
    connection.exec_driver_sql(f"ANALYZE {_LOG}")
    # An older snapshot still sees the rows in the spare table.
    return rewritten and _outwait_readers(connection) and _alone(connection, f"DROP TABLE {SPARE_TABLE}")


def _move(connection: Connection, source: str, target: str) -> None:
    """Move the rows in short writes. Each has the database's lock, or a writer could miss a row."""
    after, last = 0, connection.scalar(text(f"SELECT max(key) FROM ONLY {source}")) or 0
    while after < last:
        some = f"SELECT key FROM ONLY {source} WHERE key > {after} ORDER BY key LIMIT {_ROWS_AT_ONCE}"
        end = connection.scalar(text(f"SELECT max(key) FROM ({some}) AS some_keys")) or last
        taken = f"DELETE FROM ONLY {source} WHERE key > {after} AND key <= {end} RETURNING *"
        connection.exec_driver_sql(
            f"SELECT pg_advisory_xact_lock({DATABASE}, 0);"
            f" WITH taken AS ({taken}) INSERT INTO {target} SELECT * FROM taken"
        )
        after = end


def _alone(connection: Connection, statement: str) -> bool:
    """Run a statement that needs a table to itself. Writers are held back, or it might never find a gap."""
    deadline = time.monotonic() + WAIT_FOR_WRITER_S
    while time.monotonic() < deadline:
        connection.exec_driver_sql(f"SELECT pg_advisory_lock({DATABASE}, 0)")
        connection.exec_driver_sql(f"SET lock_timeout = {_WAIT_FOR_TABLE_MS}")
        try:
            connection.exec_driver_sql(statement)
        except OperationalError as error:
            if trouble_in(error) != "busy":
                raise
        else:
            return True
        finally:
            connection.exec_driver_sql(f"RESET lock_timeout; SELECT pg_advisory_unlock({DATABASE}, 0)")
        time.sleep(_PAUSE_S)
    return False


def _outwait_readers(connection: Connection) -> bool:
    """Wait for older snapshots to end, and return False if they do not in time.

    VACUUM keeps a deleted row as long as any snapshot can see it.

    This query's own snapshot counts, which an open write in any database of the server holds back.
    """
    mark = connection.scalar(text("SELECT pg_current_xact_id()::xid::text"))
    older = text(
        f"SELECT 1 FROM pg_stat_activity WHERE datid = {HERE} AND usename IS NOT NULL"
        " AND age(backend_xmin) >= age(CAST(:mark AS xid))"
    )
    deadline = time.monotonic() + WAIT_FOR_WRITER_S
    while connection.scalar(older, {"mark": mark}):
        if time.monotonic() > deadline:
            return False
        time.sleep(_PAUSE_S)
    return True
