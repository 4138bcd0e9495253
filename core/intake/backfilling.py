"""Jobs that give stored runs their task types and features."""

from datetime import datetime

from core import jobs
from core.base.errors import InvalidError
from core.base.workspace import Context
from core.jobs import JobKind
from core.runs.deriving import backfill, run_keys
from core.runs.features import TaskFeatures
from core.runs.store import last_key
from db.tables.judging import JobRow
from db.tables.runs import CursorRow

BACKFILLING = JobKind(
    "task features", lambda access, _arguments, keys: backfill(access, keys), runs_at_once=100
)


def start_backfill(ctx: Context) -> JobRow:
    """Start a job that derives task types and features.

    It covers every run, so that a rule that was changed or removed takes back what it gave.
    """
    if not (keys := run_keys(ctx)):
        raise InvalidError("This project has no runs yet.")
    return jobs.submit(ctx, BACKFILLING, "Derive task types and features", keys)


def type_new_runs(ctx: Context, _at: datetime) -> None:
    """Start a job in which the model gives new, untyped runs a task type.

    Rules apply as a run arrives. The model follows here, so that ingest never waits for it.
    """
    cursor = ctx.session.get(CursorRow, (ctx.project_key, BACKFILLING.name))
    cursor = cursor or CursorRow(project_key=ctx.project_key, purpose=BACKFILLING.name, run_key=0)
    if TaskFeatures.load(ctx).model_task_types and (keys := run_keys(ctx, untyped_after=cursor.run_key)):
        jobs.submit(ctx, BACKFILLING, "Give new runs a task type", keys, automatic=True)
    cursor.run_key = last_key(ctx)
    ctx.session.add(cursor)
