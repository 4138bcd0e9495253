"""Deleting old calls from the log of guidance, and old answers from the model cache.

Calls are deleted a day after the period, except those of runs that are never trimmed and those since the
start of a running rollout. Measured effects do not depend on the log.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from sqlmodel import col, delete, func, select, update

from core.admin.keeping import cutoff_at, kept_whole
from core.base.workspace import Access, Context
from core.llm import cache
from core.policies.rollouts import store as rollouts
from core.runs.bodies import load_runs
from db.bulk import chunks
from db.columns import now
from db.tables.guidance import GuidanceRow
from db.tables.runs import CursorRow, RunRow

_CURSOR = "guidance log"
_IN_A_WRITE = 5000
# A run's calls are made within this time of its start. They are kept that much longer than the period.
_NEAR = timedelta(days=1)
_BODIES_AT_ONCE = 200


def prune(access: Access, most_writes: int = 20) -> None:
    """Delete what is past the project's period, in short writes. The next call goes on where this stops."""
    with access.read() as ctx:
        if (cutoff := cutoff_at(ctx, now())) is None:
            return
        has_old_answers = cache.has_unused(ctx, cutoff)
    # The write also brings in the calls that still wait in SQLite's inbox.
    with access.write() as ctx:
        if has_old_answers:
            cache.drop_unused(ctx, cutoff)
    for _ in range(most_writes):
        if not _prune_calls(access, cutoff):
            return


def _prune_calls(access: Access, cutoff: datetime) -> bool:
    """Delete the next old calls, but for those of runs that are kept whole. True if there may be more."""
    with access.read() as ctx:
        if not (calls := _old_calls(ctx, cutoff - _NEAR)):
            return False
        needed = _calls_of_kept_runs(
            ctx, cutoff, min(call.at for call in calls), max(call.at for call in calls)
        )
    with access.write() as ctx:
        keys = [call.key for call in calls if call.id not in needed]
        ctx.session.exec(delete(GuidanceRow).where(col(GuidanceRow.key).in_(keys)))
        ctx.session.merge(CursorRow(project_key=ctx.project_key, purpose=_CURSOR, run_key=calls[-1].key))
        # SQLite uses the largest keys again once they are deleted, in any project.
        largest = ctx.session.exec(select(func.max(GuidanceRow.key))).one() or 0
        ahead = col(CursorRow.purpose) == _CURSOR, col(CursorRow.run_key) > largest
        ctx.session.exec(update(CursorRow).where(*ahead).values(run_key=largest))
    return len(calls) == _IN_A_WRITE


def _old_calls(ctx: Context, cutoff: datetime) -> Sequence[Any]:
    """A running rollout finds each run's side through its call, so the log is kept from its start."""
    cursor, rollout = ctx.session.get(CursorRow, (ctx.project_key, _CURSOR)), rollouts.running(ctx)
    stages = {stage.key for stage in rollout.stages} if rollout else set()
    query = select(GuidanceRow.key, GuidanceRow.id, GuidanceRow.at, GuidanceRow.rollout_stage_key).where(
        GuidanceRow.project_key == ctx.project_key, GuidanceRow.key > (cursor.run_key if cursor else 0)
    )
    calls: Any = ctx.session.exec(query.order_by(col(GuidanceRow.key)).limit(_IN_A_WRITE)).all()
    return [*takewhile(lambda call: call.at < cutoff and call.rollout_stage_key not in stages, calls)]


def _calls_of_kept_runs(ctx: Context, cutoff: datetime, first: datetime, last: datetime) -> set[str]:
    near = col(RunRow.started_at).between(first - _NEAR, last + _NEAR)
    query = select(RunRow.key).where(RunRow.project_key == ctx.project_key, near, RunRow.whole())
    query = query.where(col(RunRow.guidance_id).is_not(None), kept_whole(ctx, cutoff))
    return {
        call_id
        for keys in chunks(ctx.session.exec(query).all(), _BODIES_AT_ONCE)
        for run in load_runs(ctx, keys).values()
        for call_id in run.guidance_ids or ()
    }
