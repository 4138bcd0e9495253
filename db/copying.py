"""Moving every row between two databases of one schema, which need not be the current one."""

from collections.abc import Sequence

from sqlalchemy import JSON, Connection, MetaData, Table

from db import fulltext

_ROWS_AT_ONCE = 500
# During a scrub of PostgreSQL it holds rows of another table, which that table still shows.
SPARE_TABLE = "spare_guidance"


def stored_tables(connection: Connection, names: Sequence[str] | None = None) -> list[Table]:
    """The database's tables, each after those that it refers to.

    The full-text index is left out: it is made from the runs.
    """
    found = MetaData()
    found.reflect(connection, only=names or (lambda name, _found: _holds_data(name)))
    return found.sorted_tables


def copy_rows(source: Connection, target: Connection, names: Sequence[str]) -> None:
    originals = {table.name: table for table in stored_tables(source, names)}
    for table in stored_tables(target, names):
        for column in table.c:
            if isinstance(column.type, JSON):
                column.type.none_as_null = bool(column.nullable)
        original = originals[table.name]
        # By key, since a row may refer to an earlier one of its own table.
        rows = original.select().order_by(*original.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
        for some in source.execute(rows).mappings().partitions(_ROWS_AT_ONCE):
            target.execute(table.insert(), [dict(row) for row in some])


def _holds_data(name: str) -> bool:
    return name not in ("alembic_version", SPARE_TABLE) and not name.startswith(fulltext.TABLE)
