"""A group's runs, and how often they have come week by week."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlmodel import col, select

from core.audits.blindness import hidden_runs
from core.base.workspace import Context
from core.mining.groups import Group, get_group
from core.mining.selection import customers_words
from core.mining.settings import Mining
from core.runs.arrivals import newest_run
from core.stats.intervals import wilson_ends
from db.columns import now
from db.tables.mining import GroupRunRow, MiningRow
from db.tables.runs import RunRow

WEEKS = 8
_MOST_LISTED = 50
_WEEK = timedelta(days=7)
_ENOUGH_HISTORY = timedelta(days=13)


@dataclass(frozen=True)
class Trend:
    """Runs in each week, oldest first. The last week ends at `until`, with the project's newest run."""

    weeks: list[int]
    until: datetime
    # False if mining saw under two weeks of runs, when every failure would seem to rise from nothing.
    comparable: bool

    @property
    def direction(self) -> Literal["rising", "falling", "unclear"]:
        """Whether the last two weeks differ by more than an even split of their runs would."""
        before, last = self.weeks[-2:]
        low, high = wilson_ends(last / (before + last), before + last) if before + last else (0, 1)
        if not self.comparable:
            return "unclear"
        return "rising" if low > 0.5 else "falling" if high < 0.5 else "unclear"

    @property
    def ends(self) -> list[datetime]:
        return [self.until - _WEEK * back for back in reversed(range(WEEKS))]


@dataclass(frozen=True)
class Member:
    run_id: str
    task: str
    correction: str
    started_at: datetime
    left_out: str
    comment: str = ""
    shown_id: str = ""


def trends(ctx: Context) -> defaultdict[int, Trend]:
    """Each group's weekly trend, by the group's key."""
    newest = newest_run(ctx)
    until = min(newest.started_at, now()) if newest else now()
    comparable = _looked_at(ctx, until - _ENOUGH_HISTORY)
    found: defaultdict[int, Trend] = defaultdict(lambda: Trend([0] * WEEKS, until, comparable))
    query = select(GroupRunRow.group_key, GroupRunRow.started_at).join(Group)
    query = query.where(Group.project_key == ctx.project_key, GroupRunRow.left_out == "")
    for key, started_at in ctx.session.exec(query):
        if (back := max((until - started_at) // _WEEK, 0)) < WEEKS:
            found[key].weeks[-1 - back] += 1
    return found


def _looked_at(ctx: Context, moment: datetime) -> bool:
    """Whether the groups would hold a failure of that age. A pass reads only the newest."""
    last = ctx.session.get(MiningRow, ctx.project_key)
    older = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.started_at < moment)
    if last and last.counts.get("failed", 0) >= Mining.load(ctx).latest:
        older = select(GroupRunRow.run_key).join(Group).where(Group.project_key == ctx.project_key)
        older = older.where(GroupRunRow.started_at < moment)
    return ctx.session.exec(older.limit(1)).first() is not None


def members_of(ctx: Context, key: int) -> list[Member]:
    """A group's newest runs.

    Being listed gives a run's failure away, so those that an audit hides are left off.
    """
    query = select(RunRow, GroupRunRow.left_out).join(GroupRunRow, col(GroupRunRow.run_key) == RunRow.key)
    query = query.where(GroupRunRow.group_key == get_group(ctx, key).key)
    newest_first = query.order_by(col(RunRow.started_at).desc(), col(RunRow.key).desc())
    rows = ctx.session.exec(newest_first.limit(_MOST_LISTED)).all()
    run_ids = [row.id for row, _ in rows]
    (corrections, comments), hidden = customers_words(ctx, run_ids), hidden_runs(ctx, run_ids)
    return [
        Member(
            row.id,
            row.task,
            corrections.get(row.id, ""),
            row.started_at,
            left_out,
            comments.get(row.id, ""),
            row.shown_id,
        )
        for row, left_out in rows
        if row.id not in hidden
    ]
