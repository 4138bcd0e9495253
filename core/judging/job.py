"""The judge's jobs."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Self

from pydantic import BaseModel
from sqlmodel import col, select

from core import jobs
from core.base.errors import InvalidError
from core.base.workspace import Access, Context
from core.jobs.runner import credit_done
from core.judging import drafts
from core.judging.batches import Batch, Cost
from core.judging.judges import Judge
from core.judging.revising import Kind
from core.judging.share import note_arrivals, take_settled
from core.judging.verdicts import needing_no_score, score_run
from core.llm import cache
from core.runs.units import unit_name
from db.tables.judging import JobRow


class ScoringReadout(BaseModel):
    """What the judge is to score and at what cost, and once a job has begun, how far it has come."""

    judges: list[str]
    runs: int
    already_scored: int
    without_rubric: int
    estimate: Cost
    warnings: list[str]
    job: int | None = None
    status: str | None = None
    scored: int = 0
    failed: int = 0
    error: str | None = None
    failures: list[jobs.Failure] = []

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return cls(**vars(batch), runs=len(batch.run_keys), estimate=batch.cost)

    def after(self, job: jobs.JobReadout) -> Self:
        state = {name: getattr(job, name) for name in ("status", "failed", "error", "failures")}
        return self.model_copy(update=state | {"job": job.id, "scored": job.done})


def _score(access: Access, _: jobs.Arguments, run_keys: Sequence[int]) -> None:
    score_run(access, *run_keys)


def _write_draft(access: Access, arguments: jobs.Arguments) -> None:
    drafts.write_draft(access, arguments["draft"])


def _check_draft(access: Access, arguments: jobs.Arguments, run_keys: Sequence[int]) -> None:
    drafts.check_draft(access, arguments["draft"], *run_keys)


SCORING = jobs.JobKind("judge", _score, done_among=needing_no_score)
DRAFTING = jobs.JobKind("judge draft", _check_draft, before=_write_draft)


def start_scoring(ctx: Context, batch: Batch) -> JobRow:
    if not batch.run_keys:
        raise InvalidError(f"There is nothing to score. {batch.skipped}".strip())
    return jobs.submit(
        ctx, SCORING, f"Score {batch.selection.worded(batch.unit)}", batch.run_keys, unit=batch.unit
    )


def start_draft(ctx: Context, rubric: str, dimension: str, kind: Kind) -> int:
    """Begin a draft of the judge, and queue the job that writes and checks it. Returns the draft's key."""
    draft, held_out = drafts.open_draft(ctx, rubric, dimension, kind)
    title = f"Write and check draft {draft.key} of the judge"
    jobs.submit(ctx, DRAFTING, title, held_out, {"draft": draft.key}, unit=unit_name(ctx))
    return draft.key


def adopt_draft(ctx: Context, key: int, reason: str = "") -> Judge:
    _cancel_checks(ctx, key)
    return drafts.adopt(ctx, key, reason)


def reject_draft(ctx: Context, key: int, reason: str = "") -> None:
    _cancel_checks(ctx, key)
    drafts.reject(ctx, key, reason)


def draft_job(ctx: Context, draft_key: int) -> JobRow | None:
    query = select(JobRow).where(JobRow.project_key == ctx.project_key, JobRow.kind == DRAFTING.name)
    return next((job for job in ctx.session.exec(query) if job.arguments["draft"] == draft_key), None)


def score_share(ctx: Context, at: datetime) -> JobRow | None:
    """Start on the settled runs of the share. While the last such job is unfinished, they go on waiting."""
    note_arrivals(ctx, at)
    query = select(JobRow.key).where(JobRow.project_key == ctx.project_key, JobRow.kind == SCORING.name)
    if ctx.session.exec(
        query.where(JobRow.automatic, col(JobRow.status).in_([*jobs.ACTIVE, "stopped"]))
    ).first():
        return None
    settled = take_settled(ctx, at)
    unit = unit_name(ctx)
    title = f"Score a share of new {unit}s"
    return jobs.submit(ctx, SCORING, title, settled, automatic=True, unit=unit) if settled else None


def credit_scored(ctx: Context, _at: datetime) -> None:
    """A job that ends does this itself, but not one that was cancelled."""
    credit_done(ctx, SCORING)


def forget_runs(ctx: Context, run_ids: Collection[str]) -> None:
    """Erase these runs' text from cached answers, drafts of the judge and jobs' errors."""
    for part in (cache, drafts, jobs):
        part.forget_runs(ctx, run_ids)


def _cancel_checks(ctx: Context, draft_key: int) -> None:
    job = draft_job(ctx, draft_key)
    if job and job.status != "cancelled" and job.done < job.total:
        jobs.cancel(ctx, job.key)
