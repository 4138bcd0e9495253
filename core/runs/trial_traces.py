"""How a trace says that it is a trial's: by its id, which each of its spans and logs has from the start.

The SDK gives each try at an attempt the id PREFIX + the attempt's key in 8 hex digits + 12 random ones.
"""

import re

from sqlalchemy import ColumnElement
from sqlmodel import col

from db.tables.runs import RunRow

PREFIX = "7e7100b7e57a"
_ID = re.compile(PREFIX + r"([0-9a-f]{8})[0-9a-f]{12}")


def attempt_of(run_id: str | None) -> int | None:
    """The key of the attempt that a trace was made in: 0 if between attempts, and None if in no trial."""
    found = _ID.fullmatch(run_id or "")
    return int(found[1], 16) if found else None


def traced_in_trial(attempt: int | None = None) -> ColumnElement[bool]:
    """The condition on `RunRow` that it holds the spans of a try at this attempt, or at any."""
    start = PREFIX if attempt is None else f"{PREFIX}{attempt:08x}"
    # PostgreSQL takes no BETWEEN of values with a collation.
    return (col(RunRow.id) >= start.ljust(32, "0")) & (col(RunRow.id) <= start.ljust(32, "f"))
