"""Finding runs, at a cost that does not grow with the number stored."""

from typing import Any, Literal

from sqlmodel import col, func, select

from core.base.workspace import Context
from db.tables.runs import RunRow, RunTagRow

_MOST_VALUES = 500


def facet_values(ctx: Context, column: Literal["version", "task_type"]) -> list[str]:
    """The distinct values, in order; at most the first 500."""
    return _distinct(ctx, getattr(RunRow, column), RunRow.project_key == ctx.project_key)


def tool_names(ctx: Context) -> list[str]:
    return _distinct(
        ctx, col(RunTagRow.name), RunTagRow.project_key == ctx.project_key, RunTagRow.kind == "tool"
    )


def _distinct(ctx: Context, column: Any, *scope: Any) -> list[str]:
    """Hops along an index from each value to the next, where DISTINCT would read every entry."""
    least = select(func.min(column)).where(*scope, column.is_not(None))
    hops = select(least.where(column > "").scalar_subquery().label("value")).cte(recursive=True)
    following = least.where(column > hops.c.value).correlate(hops).scalar_subquery()
    hops = hops.union_all(select(following).where(hops.c.value.is_not(None)))
    return list(ctx.session.exec(select(hops.c.value).where(hops.c.value.is_not(None)).limit(_MOST_VALUES)))
