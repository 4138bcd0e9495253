"""The true rate of a period: the estimate of `core.audits.estimate`, for the runs that began in it."""

from pydantic import BaseModel

from core.audits.estimate import true_rate
from core.base.workspace import Context
from core.reports.blinding import Waiting
from core.reports.period import Period
from core.scoring.scales import Dimension
from core.stats.intervals import Estimate


class AuditedRate(BaseModel):
    """The share that people would pass. `rate.n` counts the blind audit labels that it rests on.

    It describes the `covered` runs of the period that its `audits` drew from, which began in `days`.
    `judge` names the judge whose scores the labels correct, and `judge_alone` is that judge's own rate.
    """

    rate: Estimate = Estimate.unknown()
    why_unknown: str | None = None
    audits: list[int] = []
    covered: int = 0
    covered_is_estimate: bool = False
    days: Period | None = None
    judge: str | None = None
    judge_alone: Estimate = Estimate.unknown()
    why_judge_unused: str | None = None
    skipped: int = 0


def audited_rate(ctx: Context, period: Period, dimension: Dimension, waiting: Waiting) -> AuditedRate:
    found = true_rate(
        ctx, dimension=dimension.name, period=(period.since, period.until), held_back=waiting.items
    )
    if not found.known:
        return AuditedRate(why_unknown=_why_unknown(found.unit, period, waiting))
    coverage, judge_alone = found.coverage, found.passing.judge_only
    if waiting.given_away_by(period, coverage.runs):
        return AuditedRate(why_unknown=f"It would give away scores of {found.unit}s in an open audit.")
    first, last = coverage.first, coverage.last
    unused = found.why_judge_unused
    return AuditedRate(
        rate=found.passing.corrected,
        audits=[*found.audits],
        covered=coverage.runs,
        covered_is_estimate=coverage.sampled,
        days=Period(first_day=first.date(), last_day=last.date()) if first and last else None,
        judge=None if unused else found.judge,
        judge_alone=Estimate.unknown()
        if unused or waiting.given_away_by(period, judge_alone.n)
        else judge_alone,
        why_judge_unused=unused or None,
        skipped=found.skips.runs,
    )


def _why_unknown(unit: str, period: Period, waiting: Waiting) -> str:
    if any(map(period.holds, waiting.started_at.values())):
        return f"An audit of this period's {unit}s is still open, and too few of its labels count yet."
    return f"No {unit} of this period has a blind label from a random audit."
