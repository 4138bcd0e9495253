"""Reading a long list a page at a time, newest first. What arrives meanwhile shifts no later page."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from pydantic import BaseModel
from sqlmodel import col
from sqlmodel.sql.expression import SelectOfScalar

from core.base.workspace import Context

DEFAULT_PAGE, LARGEST_PAGE = 100, 1000

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    """Some of a list. Pass `next` as `cursor` until it is null, even after a short or empty page."""

    items: list[Item]
    next: str | None


def page_of_rows(
    ctx: Context, query: SelectOfScalar[Item], key: Any, cursor: int | None, limit: int
) -> tuple[Sequence[Item], str | None]:
    """The rows whose `key` is below the cursor, and the cursor that leads on from them."""
    if cursor is not None:
        query = query.where(col(key) < cursor)
    rows = ctx.session.exec(query.order_by(col(key).desc()).limit(limit + 1)).all()
    return rows[:limit], str(getattr(rows[limit - 1], key.key)) if len(rows) > limit else None
