"""What a release gained, as far as the runs up to the end of a period show."""

from typing import Literal

from pydantic import BaseModel

from core.base.text import counted
from core.base.workspace import Context
from core.policies import report
from core.policies.comparison import VersionComparison, compare
from core.policies.pairing import SCORE
from core.policies.rollouts.analysis import Analysis, last_analysis
from core.policies.rollouts.store import Rollout
from core.policies.samples import RECENT_RUNS
from core.reports.period import Period
from core.runs.exclusions import left_out_note
from core.scoring.scales import Scale
from core.stats.comparison import Direction
from core.stats.sequence import LEAST_UNITS, Gap


class ReleaseGain(BaseModel):
    """The release minus its baseline on one dimension, with the 95% interval, over `runs` scored runs in all.

    A rollout splits traffic at random. "before and after" compares runs of different times, and is weaker.
    The two sides' own means and counts are null for a rollout that went on after the period.
    """

    method: Literal["randomised", "before and after"]
    dimension: str
    scale: Scale
    scored_by: str | None
    difference: float | None = None
    interval: tuple[float, float] | None = None
    verdict: Direction = "unclear"
    why_unknown: str | None = None
    runs: int = 0
    means: tuple[float, float] | None = None  # Of the baseline, and of the release.
    counts: tuple[int, int] | None = None
    notes: list[str] = []


def rollout_gain(ctx: Context, rollout: Rollout, period: Period) -> ReleaseGain:
    """The rollout's last analysis, or if it went on after the period, its chart's last point before then."""
    look = last_analysis(ctx, rollout)
    gain = ReleaseGain(method="randomised", dimension=look.dimension, scale=look.scale, scored_by=look.source)
    too_few = f"The rollout had too few scored {look.unit}s on each side"
    points = [point for point in look.sequence if point.at < period.until]
    if look.at >= period.until and (not points or len(points) < len(look.sequence)):
        if not points:
            return gain.model_copy(update={"why_unknown": f"{too_few} by the end of the period."})
        last = points[-1]
        notes = ["The rollout went on after the period. This is its result up to then."]
        return _with(gain, Gap(last.value, last.low, last.high, look.scale.sign), runs=last.runs, notes=notes)
    score = look.readings[0]
    if score.interval is None:
        scored = f"{score.runs_b:,} of {rollout.label} and {score.runs_a:,} of the baseline"
        return gain.model_copy(update={"why_unknown": f"{too_few} for a confidence interval: {scored}."})
    return _with(
        gain,
        Gap(score.difference, *score.interval, look.scale.sign),
        runs=score.runs_a + score.runs_b,
        means=(score.a, score.b),
        counts=(score.runs_a, score.runs_b),
        notes=[*filter(None, [_audited(look), left_out_note(look.excluded, unit=look.unit), *look.warnings])],
    )


def _with(gain: ReleaseGain, gap: Gap, **more: object) -> ReleaseGain:
    found = {"difference": gap.difference, "interval": gap.interval, "verdict": gap.verdict}
    return gain.model_copy(update=found | more)


def _audited(look: Analysis) -> str:
    """What a blind audit made of a result that a judge scored."""
    audited = next((one for one in look.readings if one.measure == "audited score"), None)
    if audited is None:
        return "No blind audit has confirmed the judge's result." * look.needs_audit
    show, labels = report.shown_as(look.scale), counted(audited.runs_a + audited.runs_b, "blind label")
    return (
        f"Corrected by {labels}, the difference is {report.difference(audited.difference, show)} "
        f"(95% confidence interval: {report.span(audited.interval, show)})."
    )


def observed_gain(ctx: Context, baseline: str, label: str, period: Period) -> ReleaseGain:
    """The comparison that Versions shows, without the runs that began after the period."""
    found = compare(ctx, baseline, label, latest=RECENT_RUNS, until=period.until)
    metric, pairing, result = found.metric, found.pairing, found.result
    scored_by = str(metric.series) if metric.series else None
    gain = ReleaseGain(
        method="before and after", dimension=metric.dimension, scale=metric.scale, scored_by=scored_by
    )
    counts = len(pairing.a), len(pairing.b)
    if min(counts) < LEAST_UNITS or result.interval is None:
        return gain.model_copy(update={"why_unknown": _why_unknown(found, counts)})
    means = pairing.task_means(SCORE) if pairing.matches else (pairing.a.score, pairing.b.score)
    paired = f"The {metric.unit}s are matched on {counted(pairing.pairs, 'task')}." * bool(pairing.pairs)
    return gain.model_copy(
        update={
            "difference": result.difference,
            "interval": result.interval,
            "verdict": result.verdict,
            "runs": sum(counts),
            "means": tuple(float(side.mean()) for side in means),
            "counts": counts,
            "notes": [*filter(None, [report.warning(found), paired, *report.left_out(found)])],
        }
    )


def _why_unknown(found: VersionComparison, counts: tuple[int, int]) -> str:
    a, b, unit = found.a, found.b, found.metric.unit
    if a.sample.runs and b.sample.runs and found.metric.series is None:
        return f"No {unit} of either version has a score from the environment, a trusted judge or a person."
    if min(counts) >= LEAST_UNITS:
        return f"Too few of the {unit}s are independent of each other for a confidence interval."
    had = f"{b.label} had {counted(counts[1], f'scored {unit}')} to compare and {a.label} had {counts[0]:,}"
    left_out = left_out_note(a.sample.excluded + b.sample.excluded, unit=unit)
    return f"By the end of the period, {had}. Each needs at least {LEAST_UNITS}. {left_out}".strip()
