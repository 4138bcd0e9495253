"""Finding a project's row by the number that a user gave."""

from typing import TypeVar

from sqlmodel import SQLModel

from core.base.errors import NotFoundError
from core.base.workspace import Context

Row = TypeVar("Row", bound=SQLModel)
# The database's driver raises on a number that no key could be.
_LARGEST_KEY = 2**31 - 1


def own_row(ctx: Context, table: type[Row], key: int, noun: str) -> Row:
    """The project's row with this key, or a `NotFoundError`.

    Keys run through all projects, and another project's row is as good as absent.
    """
    row = ctx.session.get(table, key) if 0 < key <= _LARGEST_KEY else None
    if row is None or getattr(row, "project_key", None) != ctx.project_key:
        raise NotFoundError(f"This project has no {noun} {key}.")
    return row
