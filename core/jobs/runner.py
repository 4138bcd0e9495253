"""Carrying out a job. Each item commits as it ends, so a crash loses only the calls under way."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import Any

from sqlmodel import col, delete, select

from core.base.errors import ConflictError, StorageError, VetloopError
from core.base.workspace import Access, Context
from core.jobs.records import ACTIVE, JobKind, failed_jobs, get_job, requeue, waiting_for
from core.llm.failures import ModelError
from core.llm.models import Models
from core.llm.patience import AbandonedError, Wait, only_while
from db.bulk import chunks
from db.columns import now
from db.tables.judging import JobItemRow, JobRow

_log = logging.getLogger(__name__)

# The kind and the text of an error that stops a job.
_Stop = tuple[str, str]

_ITEMS_IN_A_STEP = 200
_MOST_FAILURES_IN_A_ROW = 20
_LAST_CALLS_S = 3
_RETRY_AUTOMATIC_AFTER = timedelta(hours=1)
_KEEP_AUTOMATIC_FOR = timedelta(days=7)


def advance(access: Access, kind: JobKind, key: int, workflow_id: str, closing: threading.Event) -> bool:
    """Work through some of the job's items. False once it has ended, or passed to another workflow.

    A `StorageError` is no failure of the runs: they stay waiting, and it is raised.
    """
    with access.write() as ctx:
        job = _still_ours(ctx, key, workflow_id)
        if job is None:
            return False
        waiting = select(JobItemRow).where(JobItemRow.job_key == key, JobItemRow.error_kind == "")
        items = ctx.session.exec(waiting.order_by(col(JobItemRow.key)).limit(_ITEMS_IN_A_STEP)).all()
        job.status, job.changed_at = "running" if items else "done", now()
        if not items:
            credit_done(ctx, kind)
        threads = min(Models.load(ctx).parallel_calls, len(items))
    if not items:
        return False
    # The job stops only once the calls under way have ended, so that its counts are final by then.
    if stops := _work_through(access, kind, job, items, threads, closing):
        with access.write() as ctx:
            stop(_still_ours(ctx, key, workflow_id), *stops[0])
            credit_done(ctx, kind)
    return True


def _work_through(
    access: Access,
    kind: JobKind,
    job: JobRow,
    items: Sequence[JobItemRow],
    threads: int,
    closing: threading.Event,
) -> list[_Stop]:
    key, workflow_id, storage_failed = job.key, job.workflow_id, threading.Event()
    stops: list[_Stop] = []

    def wanted() -> bool:
        if closing.is_set() or storage_failed.is_set() or stops:
            return False
        with access.read() as ctx:
            return _still_ours(ctx, key, workflow_id) is not None

    def note_wait(why: Wait) -> None:
        with access.write() as ctx:
            if ours := _still_ours(ctx, key, workflow_id):
                ours.error_kind = why

    def begin() -> None:
        with suppress(AbandonedError), only_while(wanted, note_wait):
            if error := _error_of(lambda: kind.before and kind.before(access, job.arguments)):
                stops.append((_kind_of(error), str(error)))

    def work(item: JobItemRow) -> None:
        try:
            # An item whose call is abandoned while it waits stays waiting.
            with suppress(AbandonedError), only_while(wanted, note_wait):
                if wanted():
                    error = _error_of(lambda: kind.work(access, job.arguments, item.run_keys))
                    with access.write() as ctx:
                        if why := _finish(ctx, item, workflow_id, error):
                            stops.append(why)
        except StorageError:
            storage_failed.set()  # No more answers are paid for that could not be kept.
            raise

    # This pool's threads are daemons, so a model that hangs cannot keep the process from ending.
    with ThreadPool(threads) as pool:
        _wait(pool.apply_async(begin), closing)
        _wait(pool.map_async(work, items, chunksize=1), closing)
    return stops


def stop(job: JobRow | None, error_kind: str, error: str) -> None:
    if job and job.status in ACTIVE:
        job.status, job.error_kind, job.error, job.changed_at = "stopped", error_kind, error, now()


def credit_done(ctx: Context, kind: JobKind) -> None:
    """Count as done, in the jobs that stopped or left failures, the runs that another job has done since."""
    if kind.done_among is None:
        return
    for job in (job for job in failed_jobs(ctx) if job.kind == kind.name):
        left = select(JobItemRow.key, JobItemRow.run_keys, JobItemRow.error_kind)
        for items in chunks(ctx.session.exec(left.where(JobItemRow.job_key == job.key)).all()):
            done = kind.done_among(ctx, [key for _, run_keys, _ in items for key in run_keys])
            over = {key: (len(keys), failed) for key, keys, failed in items if done.issuperset(keys)}
            ctx.session.exec(delete(JobItemRow).where(col(JobItemRow.key).in_(over)))
            job.done += sum(count for count, _ in over.values())
            job.failed -= sum(count for count, failed in over.values() if failed)
        if job.done == job.total:
            job.status, job.error_kind, job.error = "done", "", ""


def resume_stopped(ctx: Context, at: datetime) -> None:
    """Requeue the stopped jobs that may now succeed.

    A spent budget is new the next day. An automatic job has nobody to retry it, so it tries hourly.
    """
    stopped = select(JobRow).where(JobRow.project_key == ctx.project_key, JobRow.status == "stopped")
    for job in ctx.session.exec(stopped).all():
        new_budget = job.error_kind == "budget spent" and job.changed_at.date() < at.date()
        if new_budget or (job.automatic and job.changed_at < at - _RETRY_AUTOMATIC_AFTER):
            requeue(job)


def tidy_jobs(ctx: Context, at: datetime) -> None:
    """Delete the automatic jobs that have long been over.

    They come every few minutes, and by then say nothing.
    """
    over = col(JobRow.status).in_(["done", "cancelled"]) & (col(JobRow.changed_at) < at - _KEEP_AUTOMATIC_FOR)
    old = over & col(JobRow.automatic) & (col(JobRow.project_key) == ctx.project_key)
    ctx.session.exec(delete(JobItemRow).where(col(JobItemRow.job_key).in_(select(JobRow.key).where(old))))
    ctx.session.exec(delete(JobRow).where(old))


def _wait(working: "AsyncResult[Any]", closing: threading.Event) -> None:
    while not (working.ready() or closing.is_set()):
        working.wait(0.2)
    working.wait(_LAST_CALLS_S)
    if working.ready():
        working.get()


def _still_ours(ctx: Context, key: int, workflow_id: str) -> JobRow | None:
    job = get_job(ctx, key)
    return job if job.status in ACTIVE and job.workflow_id == workflow_id else None


def _error_of(action: Callable[[], object]) -> VetloopError | None:
    try:
        action()
    except (StorageError, AbandonedError):
        raise
    except VetloopError as error:
        return error
    except Exception as error:
        _log.exception("A job's work failed")
        return VetloopError(f"Vetloop met an unexpected {type(error).__name__}. Its log has the details.")
    return None


def _kind_of(error: VetloopError) -> str:
    return error.kind if isinstance(error, ModelError) else "error"


def _finish(ctx: Context, item: JobItemRow, workflow_id: str, error: VetloopError | None) -> _Stop | None:
    """Count an item that has ended. Returns its error if that must stop the job."""
    job, stored = get_job(ctx, item.job_key), ctx.session.get(JobItemRow, item.key)
    # A job that was cancelled and resumed during a call may finish one item twice.
    if stored is None or stored.job_key != job.key or stored.error_kind:
        return None
    if waiting_for(job):
        job.error_kind = ""
    if error is None:
        ctx.session.delete(stored)
        job.done += len(item.run_keys)
        job.failures_in_a_row = 0
    elif job.workflow_id != workflow_id:
        return None
    elif isinstance(error, ConflictError) or (isinstance(error, ModelError) and error.stops_batch):
        return _kind_of(error), str(error)
    else:
        stored.error_kind, stored.error = _kind_of(error), str(error)
        job.failed += len(item.run_keys)
        job.failures_in_a_row += 1
        if job.failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            return stored.error_kind, f"Stopped after {job.failures_in_a_row} failures in a row. {error}"
    return None
