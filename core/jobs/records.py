"""Batch jobs as people see them: submitted, cancelled and retried in SQL. `runner` carries them out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import uuid4

from sqlmodel import col, func, or_, select, update

from core.base import history
from core.base.errors import ConflictError
from core.base.rows import own_row
from core.base.text import counted
from core.base.workspace import Access, Context
from core.llm.patience import WAITS
from db.bulk import chunks, insert_rows
from db.columns import now
from db.tables.judging import JobItemRow, JobRow
from db.tables.runs import RunRow

Arguments = Mapping[str, Any]
Job = JobRow  # For pages, which may not import the tables.

# A job then ends as "done", "cancelled", or "stopped" by an error that every further run would meet.
ACTIVE = ("queued", "running")
# The unit of a job that works on an import, whose key it has in place of runs'. It is shown as that import.
FILE = "file"
_OF_RUNS = func.coalesce(col(JobRow.arguments)["unit"].as_string(), "") != FILE
_LAST_CALLS_END_WITHIN = timedelta(minutes=10)
_FAILURES_NAMED = 20
_TROUBLE_SHOWN_FOR = timedelta(days=7)


@dataclass(frozen=True)
class JobKind:
    """A kind of job, and the functions that do its work.

    List it in `job_kinds.KINDS`. After a crash its functions may be called again for the same runs.

    `work` gets the keys of `runs_at_once` runs. A `ConflictError`, or a `ModelError` that stops a batch,
    stops the job. Any other error is a failure of those runs, which a person can retry.

    `done_among` says which of some runs need the work no longer, since another job has done it.
    """

    name: str
    work: Callable[[Access, Arguments, Sequence[int]], object]
    runs_at_once: int = 1
    before: Callable[[Access, Arguments], object] | None = None
    done_among: Callable[[Context, Sequence[int]], set[int]] | None = None


@dataclass(frozen=True)
class Failure:
    run_id: str
    more_runs: int  # That failed along with it.
    kind: str
    message: str


@dataclass(frozen=True)
class JobReadout:
    """How far a job has come, in runs. It is queued or running, and ends as done, cancelled or stopped."""

    id: int
    kind: str
    title: str
    status: str
    total: int
    done: int
    failed: int
    error: str | None
    failures: list[Failure]


def submit(
    ctx: Context,
    kind: JobKind,
    title: str,
    run_keys: Sequence[int],
    arguments: Arguments | None = None,
    *,
    automatic: bool = False,
    unit: str = "run",
) -> JobRow:
    """Queue a job on these runs.

    It starts once the transaction has committed. `arguments` are JSON, and hold no text of runs.
    """
    job = JobRow(
        project_key=ctx.project_key,
        kind=kind.name,
        title=title,
        arguments=dict(arguments or {}) | ({} if unit == "run" else {"unit": unit}),
        automatic=automatic,
        workflow_id=uuid4().hex,
        total=len(run_keys),
        created_by=ctx.actor,
    )
    ctx.session.add(job)
    ctx.session.flush()
    items = [{"job_key": job.key, "run_keys": keys} for keys in chunks(run_keys, kind.runs_at_once)]
    insert_rows(ctx.session, JobItemRow, items)
    if not automatic:
        _record(ctx, job, "started")
    return job


def get_job(ctx: Context, key: int) -> JobRow:
    return own_row(ctx, JobRow, key, "job")


def read_job(ctx: Context, key: int) -> JobReadout:
    job = get_job(ctx, key)
    counts, first = (job.total, job.done, job.failed), failures(ctx, key, _FAILURES_NAMED)
    return JobReadout(key, job.kind, job.title, job.status, *counts, job.error or None, first)


def is_under_way(ctx: Context, key: int) -> bool:
    job = ctx.session.get(JobRow, key)
    return job is not None and job.status in ACTIVE


def may_change(job: JobRow) -> bool:
    """Whether its counts may still move by themselves. The calls under way outlast a cancellation."""
    lately = job.changed_at > now() - _LAST_CALLS_END_WITHIN
    return job.status in ACTIVE or (job.status == "cancelled" and lately)


def waiting_for(job: JobRow) -> str:
    """Why a running job makes no progress, if it has had to wait since its last run ended."""
    return WAITS.get(job.error_kind, "") if job.status == "running" else ""


def list_jobs(ctx: Context, limit: int = 20) -> list[JobRow]:
    """The project's jobs: those under way or stopped first, then the newest."""
    query = select(JobRow).where(JobRow.project_key == ctx.project_key, _OF_RUNS)
    query = query.order_by(col(JobRow.key).desc())
    unfinished = col(JobRow.status).in_([*ACTIVE, "stopped"])
    jobs = [
        job
        for wanted in (unfinished, ~unfinished)
        for job in ctx.session.exec(query.where(wanted).limit(limit))
    ]
    return jobs[:limit]


def failed_jobs(ctx: Context) -> list[JobRow]:
    """Jobs that stopped, and this week's that left failures. Retrying or cancelling one clears it."""
    left_failures = (col(JobRow.status) == "done") & (col(JobRow.failed) > 0)
    recent = col(JobRow.changed_at) > now() - _TROUBLE_SHOWN_FOR
    query = select(JobRow).where(JobRow.project_key == ctx.project_key, _OF_RUNS)
    query = query.where(or_(JobRow.status == "stopped", left_failures & recent))
    return list(ctx.session.exec(query.order_by(col(JobRow.key).desc()).limit(100)))


def unit_of_job(job: JobRow) -> str:
    """What the project counted when the job began, which is what its total counts."""
    return str(job.arguments.get("unit", "run"))


def failures(ctx: Context, key: int, limit: int = 50) -> list[Failure]:
    query = select(JobItemRow).where(JobItemRow.job_key == get_job(ctx, key).key, JobItemRow.error_kind > "")
    return [
        Failure(run.id, len(rest), item.error_kind, item.error)
        for item in ctx.session.exec(query.order_by(col(JobItemRow.key)).limit(limit)).all()
        for first, *rest in [item.run_keys]
        if (run := ctx.session.get(RunRow, first))  # Its import may have been taken back.
    ]


def cancel(ctx: Context, key: int) -> None:
    """Cancel a job. Calls under way finish, and what was done is kept."""
    job = get_job(ctx, key)
    if job.status == "cancelled" or job.done == job.total:
        raise ConflictError(f"Job {key} has already ended.")
    if waiting_for(job):
        job.error_kind = ""
    job.status, job.changed_at = "cancelled", now()
    _record(ctx, job, "cancelled")


def retry(ctx: Context, key: int) -> None:
    """Take up the runs that failed or were never reached."""
    job = get_job(ctx, key)
    if job.status in ACTIVE or job.done == job.total:
        raise ConflictError(f"Job {key} has nothing to retry.")
    ctx.session.exec(update(JobItemRow).where(col(JobItemRow.job_key) == key).values(error_kind="", error=""))
    job.failed = 0
    requeue(job)
    _record(ctx, job, "resumed")


def requeue(job: JobRow) -> None:
    job.status, job.workflow_id, job.changed_at = "queued", uuid4().hex, now()
    job.error_kind, job.error, job.failures_in_a_row = "", "", 0


def forget_runs(ctx: Context, run_ids: Iterable[str]) -> None:
    """Erase the text of the project's job errors when runs are forgotten.

    An error may quote any run in its prompt, such as an example, so every error keeps only its kind.
    """
    if any(run_ids):
        in_project = col(JobRow.project_key) == ctx.project_key
        of_jobs = col(JobItemRow.job_key).in_(select(JobRow.key).where(in_project))
        ctx.session.exec(update(JobItemRow).where(of_jobs, col(JobItemRow.error_kind) > "").values(error=""))
        ctx.session.exec(update(JobRow).where(in_project, col(JobRow.error) > "").values(error=""))


def _record(ctx: Context, job: JobRow, action: str) -> None:
    summary = f"{action.title()} job {job.key}: {job.title} ({counted(job.total, unit_of_job(job))})"
    history.record(ctx, "job", str(job.key), action, summary)
