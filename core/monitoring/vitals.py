"""A project's state in a few figures, for monitoring. They come from SQL, so every process gives the same."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import case
from sqlmodel import col, func, select

from core.audits.store import open_audits
from core.audits.trust import standing
from core.base.workspace import Context
from core.jobs import ACTIVE, failed_jobs
from core.llm.budget import Spent, spent_today
from core.monitoring.trend import Latest, latest_pass_rate
from core.policies import versions
from core.runs.arrivals import newest_live_run
from core.runs.units import unit_name
from core.scoring.scales import primary_dimension
from core.scoring.series import all_series
from core.stats.trust import Trust
from db.columns import now
from db.tables.judging import JobRow
from db.tables.proposals import ProposalRow, RevisionRow
from db.tables.runs import RunRow

_HOUR = timedelta(hours=1)
MOST_RUNS_READ = 10_000


@dataclass(frozen=True)
class Traffic:
    """The live runs that began in the last hour: the latest `MOST_RUNS_READ`, if there were more."""

    runs: int
    crashed: int
    tool_calls: int
    tool_errors: int
    mean_cost_usd: float | None
    mean_duration_s: float | None


@dataclass(frozen=True)
class Vitals:
    last_run_at: datetime | None
    traffic: Traffic
    pass_rate: Latest | None
    # Of the newest judge version on the primary dimension, with its name.
    judge: tuple[str, Trust] | None
    live_version: str | None
    # By kind and status.
    proposals: dict[tuple[str, str], int]
    audit_runs_waiting: int
    jobs_active: int
    jobs_failed: int
    spent: Spent
    unit: str = "run"


def vitals(ctx: Context) -> Vitals:
    newest = newest_live_run(ctx)
    active = select(func.count()).where(JobRow.project_key == ctx.project_key, col(JobRow.status).in_(ACTIVE))
    return Vitals(
        last_run_at=newest.started_at if newest else None,
        traffic=_traffic(ctx),
        pass_rate=latest_pass_rate(ctx),
        judge=_newest_judge(ctx),
        live_version=versions.live_label(ctx),
        proposals=_proposals(ctx),
        audit_runs_waiting=sum(audit.items - audit.done for audit in open_audits(ctx)),
        jobs_active=ctx.session.exec(active).one(),
        jobs_failed=len(failed_jobs(ctx)),
        spent=spent_today(ctx),
        unit=unit_name(ctx),
    )


def _traffic(ctx: Context) -> Traffic:
    names = ("origin", "crashed", "tool_calls", "tool_errors", "cost_usd", "duration_s")
    latest = (
        select(*(getattr(RunRow, name) for name in names))
        .where(RunRow.project_key == ctx.project_key, col(RunRow.started_at).between(now() - _HOUR, now()))
        .where(RunRow.in_sight(), RunRow.sent())
        .order_by(col(RunRow.started_at).desc())
        .limit(MOST_RUNS_READ)
        .subquery()
        .c
    )
    figures = [
        func.count(),
        func.count(case((latest.crashed, 1))),
        func.coalesce(func.sum(latest.tool_calls), 0),
        func.coalesce(func.sum(latest.tool_errors), 0),
        func.avg(latest.cost_usd),
        func.avg(latest.duration_s),
    ]
    return Traffic(*ctx.session.exec(select(*figures).where(latest.origin == "live")).one())


def _newest_judge(ctx: Context) -> tuple[str, Trust] | None:
    dimension = primary_dimension(ctx).name
    judges = [series.judge for series in all_series(ctx, dimension) if series.source == "judge"]
    return (judges[-1], standing(ctx, judges[-1], dimension).trust) if judges else None


def _proposals(ctx: Context) -> dict[tuple[str, str], int]:
    query = (
        select(ProposalRow.kind, RevisionRow.status, func.count())
        .join(RevisionRow)
        .where(ProposalRow.project_key == ctx.project_key, RevisionRow.number == ProposalRow.current)
        .group_by(col(ProposalRow.kind), col(RevisionRow.status))
    )
    return {(kind, status): count for kind, status, count in ctx.session.exec(query)}
