"""Mining as a job: from a button, the command, an alert or the schedule."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlmodel import col, select

from core import jobs
from core.base.workspace import Access, Context
from core.jobs import Arguments, Job, JobKind
from core.mining.learning import last_pass, learn
from core.mining.library.pairs import find_pairs, has_unchecked
from core.mining.selection import select_runs
from core.mining.settings import Mining
from core.runs.arrivals import newest_run
from core.runs.units import unit_name


def _work(access: Access, _arguments: Arguments, _run_keys: Sequence[int]) -> None:
    def wanted() -> bool:
        with access.read() as ctx:
            return mining_under_way(ctx) is not None

    # Grouping needs no model, so a project without one has not failed. The page says what waits for it.
    if errors := [error for error in learn(access, wanted).errors if error.kind != "no endpoint"]:
        raise errors[-1]


# Groups form over all the runs at once, so the job is one item.
MINING = JobKind("mining", _work, runs_at_once=10**6)
PAIRING = JobKind("pairs", lambda access, _arguments, _run_keys: find_pairs(access))


def start_mining(ctx: Context, *, automatic: bool = False) -> Job | None:
    """Start a mining job, or return the one that is under way.

    None if no run has a score or a customer's feedback to go by.
    """
    if job := mining_under_way(ctx):
        return job
    selected = select_runs(ctx, Mining.load(ctx))
    if not (rows := selected.failed + selected.passed):
        return None
    if (earlier := last_mining_job(ctx)) and earlier.done < earlier.total:
        # This job takes its place. Otherwise it would resume by itself, or stay on the agenda.
        earlier.status = "cancelled"
    keys = [row.key for row in rows]
    return jobs.submit(ctx, MINING, "Learn from failures", keys, automatic=automatic, unit=unit_name(ctx))


def mine_on_schedule(ctx: Context, at: datetime) -> None:
    if hours := Mining.load(ctx).every_hours:
        job, last = last_mining_job(ctx), last_pass(ctx)
        earlier = [*([job.created_at] if job else []), *([last.at] if last else [])]
        if all(at - moment >= timedelta(hours=hours) for moment in earlier):
            start_mining(ctx, automatic=True)


def check_library(ctx: Context, _at: datetime) -> None:
    """Start a job that looks for pairs, if any revision is unchecked.

    What people write is compared with the library too, without waiting for the next pass.
    """
    if has_unchecked(ctx):
        submit_once(ctx, PAIRING, "Look for contradictions", "stopped")


def submit_once(ctx: Context, kind: JobKind, title: str, *also: str) -> None:
    """Queue a job that reads no runs, unless one of its kind is active or has a status in `also`."""
    if not _unfinished(ctx, kind, *also) and (run := newest_run(ctx)):
        # A job counts its work in runs.
        jobs.submit(ctx, kind, title, [run.key], automatic=True)


def last_mining_job(ctx: Context) -> Job | None:
    query = select(Job).where(Job.project_key == ctx.project_key, Job.kind == MINING.name)
    return ctx.session.exec(query.order_by(col(Job.key).desc()).limit(1)).first()


def mining_under_way(ctx: Context) -> Job | None:
    return _unfinished(ctx, MINING)


def _unfinished(ctx: Context, kind: JobKind, *also: str) -> Job | None:
    query = select(Job).where(Job.project_key == ctx.project_key, Job.kind == kind.name)
    return ctx.session.exec(query.where(col(Job.status).in_([*jobs.ACTIVE, *also]))).first()
