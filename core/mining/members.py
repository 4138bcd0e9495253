"""A group's runs, each with the step at which it went wrong."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import col, select

from core.audits.blindness import hidden_runs
from core.base.workspace import Context
from core.mining.groups import Group, counting, get_group
from core.mining.rates import Trend, trends
from core.mining.selection import customers_words
from core.runs.post_mortems import post_mortems_of
from db.tables.mining import GroupRunRow
from db.tables.runs import RunRow

__all__ = ["Member", "Trend", "group_of_run", "members_of", "trends"]  # The trend was released here.

MOST_LISTED = 50


@dataclass(frozen=True)
class Member:
    """`step`, `cause` and `by` are from the run's post-mortem, if it has one."""

    run_id: str
    task: str
    correction: str
    started_at: datetime
    left_out: str
    comment: str = ""
    shown_id: str = ""
    step: str | None = None
    cause: str = ""
    by: str | None = None


def members_of(ctx: Context, key: int, limit: int = MOST_LISTED, offset: int = 0) -> list[Member]:
    """A group's newest runs.

    Being listed gives a run's failure away, so those that an audit hides are left off.
    """
    query = select(RunRow, GroupRunRow.left_out).join(GroupRunRow, col(GroupRunRow.run_key) == RunRow.key)
    query = query.where(GroupRunRow.group_key == get_group(ctx, key).key, GroupRunRow.current)
    newest_first = query.order_by(col(RunRow.started_at).desc(), col(RunRow.key).desc())
    rows = ctx.session.exec(newest_first.limit(limit).offset(offset)).all()
    run_ids = [row.id for row, _ in rows]
    (corrections, comments), hidden = customers_words(ctx, run_ids), hidden_runs(ctx, run_ids)
    read = post_mortems_of(ctx, (row.key for row, _ in rows))
    return [
        Member(
            row.id,
            row.task,
            corrections.get(row.id, ""),
            row.started_at,
            left_out,
            comments.get(row.id, ""),
            row.shown_id,
            *((said.step, said.cause, said.by) if (said := read.get(row.key)) else (None, "", None)),
        )
        for row, left_out in rows
        if row.id not in hidden
    ]


def group_of_run(ctx: Context, run_key: int) -> Group | None:
    found = counting(ctx, GroupRunRow.run_key == run_key)
    return get_group(ctx, found[0].group_key) if found else None
