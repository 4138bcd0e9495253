"""The true rate of a period: the estimate of `core.audits.estimate`, for the runs that began in it."""

from collections.abc import Mapping

from pydantic import BaseModel

from core.audits.coverage import covered_runs
from core.audits.eligibility import LabelFilter, Why
from core.audits.ledger import Ledger, load_ledger
from core.audits.pooling import Frame, pooled_weights
from core.audits.predictor import choose_predictor
from core.audits.skips import skips_in
from core.audits.training_runs import training_of
from core.base.workspace import Context
from core.reports.blinding import Waiting
from core.reports.period import Period
from core.scoring.scales import Dimension, Scale
from core.stats.corrected import Label, corrected_rate
from core.stats.intervals import Estimate

# As for `vetloop estimate`. Past it the judge's rate is from a sample, within a third of a point.
_MOST_RUNS_READ = 100_000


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
    """Labels count by when their run began, and not by when they were given."""
    ledger, scale = load_ledger(ctx, dimension.name), dimension.scale
    eligible = LabelFilter(ledger, scale)
    eligible.drop(Why.IMPORTED, lambda score: score.audit_key is None)
    eligible.drop(Why.BARELY_BEGUN, lambda score: (score.audit_key, score.run_id) in waiting.items)
    by_run = eligible.settle()
    frames = {key: _within(ledger.draws[key].frame, period) for key in eligible.by_audit()}
    labelled = {key: runs for key, runs in eligible.by_audit().items() if frames[key]}
    weights = {
        run: weight
        for run, weight in sorted(pooled_weights(ledger.draws, labelled, ledger.runs).items())
        if run in ledger.runs and period.holds(ledger.runs[run].started_at)
    }
    if not weights:
        return AuditedRate(why_unknown=_why_unknown(ledger, period, waiting))

    coverage = covered_runs(ctx, [*filter(None, frames.values())], None, _MOST_RUNS_READ)
    if waiting.given_away_by(period, coverage.runs):
        return AuditedRate(why_unknown=f"It would give away scores of {ledger.unit}s in an open audit.")
    predictor = choose_predictor(ctx, dimension.name, None, coverage)
    judged = _judge_passes(ctx, ledger, predictor.judge, dimension)
    labels = [
        Label(_passed(scale, by_run[run].value), judged.get(run), 1 / weight)
        for run, weight in weights.items()
    ]
    unused = predictor.why_unfit(labels, predictor.share_passed_over(ctx, labelled), ledger.unit)
    passes = [] if unused else [_passed(scale, value) for value in predictor.values]
    found = corrected_rate(labels, passes, unjudged=max(coverage.runs, len(labels)) - len(passes))
    first, last = coverage.first, coverage.last
    return AuditedRate(
        rate=found.corrected,
        audits=sorted(labelled),
        covered=coverage.runs,
        covered_is_estimate=coverage.sampled,
        days=Period(first_day=first.date(), last_day=last.date()) if first and last else None,
        judge=None if unused else predictor.judge,
        judge_alone=Estimate.unknown() if waiting.given_away_by(period, len(passes)) else found.judge_only,
        why_judge_unused=unused or None,
        skipped=skips_in(ctx, labelled, None).runs,
    )


def _passed(scale: Scale, value: float) -> float:
    """On a scale of pass or fail, two reviewers who disagree make half a pass."""
    return value if scale.binary else float(scale.passes(value))


def _within(frame: Frame, period: Period) -> Frame | None:
    """The part of an audit's population that began in the period, if any did."""
    since = max(frame.since or period.since, period.since)
    until = min(frame.until or period.until, period.until)
    return Frame(since, until, frame.last_run_key) if since < until else None


def _judge_passes(
    ctx: Context, ledger: Ledger, judge: str | None, dimension: Dimension
) -> Mapping[str, float]:
    """Whether the judge passed each labelled run, leaving out those that it was made from."""
    if judge is None:
        return {}
    trained_on, scale = training_of(ctx, judge).runs, dimension.scale
    return {
        run: _passed(scale, one.value)
        for run, one in ledger.judged.get(judge, {}).items()
        if run not in trained_on and scale.spans(one.value)
    }


def _why_unknown(ledger: Ledger, period: Period, waiting: Waiting) -> str:
    if any(map(period.holds, waiting.started_at.values())):
        return f"An audit of this period's {ledger.unit}s is still open, and too few of its labels count yet."
    return f"No {ledger.unit} of this period has a blind label from a random audit."
