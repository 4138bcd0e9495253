"""Scoring a set share of new runs, each once it has stopped growing."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field
from sqlmodel import col, delete, select

from core.base.sections import Section
from core.base.text import digest
from core.base.workspace import Context
from core.judging.judges import current_panel
from core.llm.models import Models
from core.runs.store import last_key
from db.bulk import chunks, insert_rows, table_of
from db.tables.judging import SettlingRow
from db.tables.runs import CursorRow, RunRow

# Just under the five minutes between two checks, so that the next check finds the run settled.
QUIET_FOR = timedelta(minutes=4)
# Importing last year's runs should not set the judge to work on them.
_NEW_FOR = timedelta(days=7)
_MOST_AT_ONCE = 20_000


class JudgeShare(Section):
    section = "judge share"

    share: Annotated[float, Field(ge=0, le=1)] = 0.0


def position(run_id: str, purpose: str) -> float:
    """A run's place from 0 to 1, evenly spread, and always the same for one run and purpose."""
    return int(digest([purpose, run_id])[:12], 16) / 16**12


def set_share(ctx: Context, share: float) -> None:
    """Set the share of new runs that the judge scores. It applies to runs that arrive from now on."""
    if share:
        current_panel(ctx)
    was_on = JudgeShare.load(ctx).share > 0
    JudgeShare.change(ctx, share=share)
    if not (was_on and share):
        last = last_key(ctx)
        ctx.session.merge(CursorRow(project_key=ctx.project_key, purpose=JudgeShare.section, run_key=last))
        ctx.session.exec(delete(SettlingRow).where(col(SettlingRow.project_key) == ctx.project_key))


def note_arrivals(ctx: Context, at: datetime) -> None:
    """Set aside those of the new runs that fall in the share."""
    share = JudgeShare.load(ctx).share
    cursor = ctx.session.get(CursorRow, (ctx.project_key, JudgeShare.section))
    if not share or cursor is None:
        return
    # By key alone, so that the planner walks the new runs and not the whole project.
    runs = table_of(RunRow).c
    query = select(*runs["key", "project_key", "id", "origin", "other_unit", "started_at", "step_count"])
    rows = ctx.session.exec(
        query.where(runs.key > cursor.run_key).order_by(runs.key).limit(_MOST_AT_ONCE)
    ).all()
    chosen = [
        {"project_key": ctx.project_key, "run_key": row.key, "step_count": row.step_count, "since": at}
        for row in rows
        if row.project_key == ctx.project_key
        and row.origin != "trial"
        and not row.other_unit
        and row.started_at > at - _NEW_FOR
        and position(row.id, JudgeShare.section) < share
    ]
    insert_rows(ctx.session, SettlingRow, chosen)
    cursor.run_key = rows[-1].key if rows else cursor.run_key
    stale = (col(SettlingRow.project_key) == ctx.project_key) & (col(SettlingRow.since) < at - _NEW_FOR)
    ctx.session.exec(delete(SettlingRow).where(stale))


def take_settled(ctx: Context, at: datetime) -> list[int]:
    """The waiting runs that gained no step of late and that a rubric covers. A grown one waits again."""
    in_project = col(SettlingRow.project_key) == ctx.project_key
    query = select(SettlingRow, RunRow.step_count, RunRow.task_type, RunRow.counted())
    query = query.join(RunRow, col(RunRow.key) == SettlingRow.run_key).limit(_MOST_AT_ONCE)
    due = ctx.session.exec(query.where(in_project, SettlingRow.since <= at - QUIET_FOR)).all()
    if not due or not Models.load(ctx).ready:
        return []
    settled = {}
    for waiting, steps, task_type, counts in due:
        if steps == waiting.step_count:
            settled[waiting.run_key] = task_type, counts
        else:
            waiting.step_count, waiting.since = steps, at
    for keys in chunks(settled):
        ctx.session.exec(delete(SettlingRow).where(in_project, col(SettlingRow.run_key).in_(keys)))
    panel = current_panel(ctx)
    return [key for key, (task_type, counts) in settled.items() if counts and panel.for_task_type(task_type)]
