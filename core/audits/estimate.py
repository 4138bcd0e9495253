"""The true rate: what people would find if they labelled every run that the audits drew from."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from core.audits.coverage import Coverage, covered_runs
from core.audits.eligibility import LabelFilter, LeftOut, Why
from core.audits.ledger import Ledger, load_ledger
from core.audits.pooling import Frame, pooled_weights
from core.audits.predictor import choose_predictor
from core.audits.skips import Skips, skips_in
from core.audits.store import get_audit, other_unit_note
from core.audits.training_runs import training_of
from core.audits.trust import TrustSettings
from core.base.errors import InvalidError
from core.base.figures import percent
from core.base.text import counted
from core.base.workspace import Context
from core.scoring.scales import Scale, get_dimension
from core.stats.arrays import PASS_FAIL, Bounds
from core.stats.corrected import CorrectedRate, Label, corrected_rate, labels_for_margin
from core.stats.intervals import Estimate, mean_estimate
from db.tables.audits import AuditRow

_RUNS_IN_PAGES = 5000
DEFAULT_MARGIN = 0.05


@dataclass(frozen=True)
class Measure:
    """The mean score, or the share of runs that pass."""

    judge_only: Estimate
    humans_alone: Estimate
    corrected: Estimate
    bounds: Bounds
    _labels: Sequence[Label] = field(repr=False)
    _judged: Sequence[float] = field(repr=False)
    _unjudged: int = field(repr=False)

    def labels_for(self, margin: float) -> int | None:
        """About how many labels in all bring each side of the interval to `margin`, a share of the scale.

        None where there are no runs to label.
        """
        if not 0 < margin < 1:
            raise InvalidError(
                "The margin is a share of the scale, between 0 and 1. For 5 points, give 0.05."
            )
        wide = margin * (self.bounds[1] - self.bounds[0])
        return (
            labels_for_margin(wide, self._labels, self._judged, unjudged=self._unjudged, bounds=self.bounds)
            or None
        )


@dataclass(frozen=True)
class TrueRate:
    dimension: str
    scale: Scale
    version: str | None
    judge: str | None
    audits: Sequence[int]
    coverage: Coverage
    labels: int
    mean: Measure  # For pass or fail, this is the rate.
    passing: Measure
    left_out: Sequence[LeftOut]
    unanswered: int  # Runs that were drawn, and have no label that counts.
    why_unknown: str  # Empty when there is an estimate.
    why_judge_unused: str  # Empty when its scores could help.
    skips: Skips = field(default_factory=Skips)
    unit: str = "run"

    @property
    def about_skips(self) -> str:
        """How far the skipped runs could move the pass rate, if any were skipped."""
        if (ends := self.skips.reach(self.passing.humans_alone.value, PASS_FAIL)) is None:
            return ""
        return (
            f"Reviewers skipped {counted(self.skips.runs, self.unit)}, and the figures assume that "
            f"skipped {self.unit}s are like the rest. The pass rate is {percent(ends[0])} if they all "
            f"failed, and {percent(ends[1])} if they all passed."
        )

    @property
    def known(self) -> bool:
        return self.labels > 0

    @property
    def about(self) -> str:
        """The runs that the figures describe."""
        runs = self.coverage
        rounded = round(runs.runs, 2 - len(str(runs.runs)))
        words = f"about {rounded:,} {self.unit}s" if runs.sampled else counted(runs.runs, self.unit)
        if self.version is not None:
            words += f" of version {self.version}"
        if runs.first and runs.last:
            days = dict.fromkeys(f"{at:%Y-%m-%d}" for at in (runs.first, runs.last))
            words += f" ({' to '.join(days)})"
        if not self.audits:
            return f"the latest {words}" if runs.runs else f"no {self.unit}s"
        named = f"audit {self.audits[0]}" if len(self.audits) == 1 else counted(len(self.audits), "audit")
        return f"{'' if runs.sampled else 'the '}{words} that {named} drew from"


def true_rate(
    ctx: Context,
    *,
    dimension: str | None = None,
    version: str | None = None,
    audit_key: int | None = None,
    judge: str | None = None,
    most_runs: int = _RUNS_IN_PAGES,
    all_time: bool = False,
    period: tuple[datetime, datetime] | None = None,
    held_back: Container[tuple[int | None, str]] = (),
) -> TrueRate:
    """The judge's rate on one dimension, corrected by people's audit labels.

    It pools the audits drawn within the trust period, or all of them for a version, for `all_time`,
    or if none is so recent. A `period` takes the runs that began in it, whenever they were labelled.
    The labels of the items in `held_back`, each an audit's key and a run's id, do not count yet.

    The judge need not be trusted: the labels decide how much it counts. Past `most_runs`, its mean is
    taken from a sample of the runs, and the interval allows for that.
    """
    about = get_dimension(ctx, dimension)
    ledger = load_ledger(ctx, about.name)
    audit = None if audit_key is None else get_audit(ctx, audit_key)
    labels = ledger.labels if audit is None else [s for s in ledger.labels if s.audit_key == audit.key]
    eligible = LabelFilter(ledger, about.scale, labels)
    eligible.drop(Why.IMPORTED, lambda score: score.audit_key is None)
    eligible.drop(Why.BARELY_BEGUN, lambda score: (score.audit_key, score.run_id) in held_back)
    if audit is None and version is None and not (all_time or period):
        since = TrustSettings.load(ctx).since()
        old = {key for key in eligible.by_audit() if ledger.draws[key].drawn_at < since}
        if 0 < len(old) < len(eligible.by_audit()):
            eligible.drop(Why.OLD, lambda score: score.audit_key in old)
    by_run = eligible.settle()
    labelled = eligible.by_audit()
    # An audit of the other unit drew from none of what the project now counts.
    in_unit = audit if audit and audit.unit == ledger.unit else None
    frames = [Frame.of(in_unit)] if in_unit else [ledger.draws[key].frame for key in labelled]
    if period:
        labelled = {key: runs for key, runs in labelled.items() if ledger.draws[key].frame.within(*period)}
        frames = [part for frame in frames if (part := frame.within(*period))]
    coverage = covered_runs(ctx, frames, version, most_runs)
    predictor = choose_predictor(ctx, about.name, judge, coverage)
    passed_over = predictor.share_passed_over(ctx, labelled)
    judgements = _judgements(ctx, ledger, predictor.judge, about.scale)
    sample = [
        Label(by_run[run].value, judgements.get(run), 1 / weight)
        for run, weight in sorted(pooled_weights(ledger.draws, labelled, ledger.runs).items())
        if version in (None, ledger.runs[run].version)
        and (period is None or period[0] <= ledger.runs[run].started_at < period[1])
    ]
    unused = predictor.why_unfit(sample, passed_over, ledger.unit)
    figures = _Figures(sample, predictor.values, coverage, use_judge=not unused)
    scale = about.scale
    mean = figures.measure(float, (scale.low, scale.high))
    return TrueRate(
        dimension=about.name,
        scale=scale,
        version=version,
        judge=predictor.judge,
        audits=[in_unit.key] if in_unit else sorted(labelled),
        coverage=coverage,
        labels=len(sample),
        mean=mean,
        passing=mean if scale.binary else figures.measure(lambda v: float(scale.passes(v)), PASS_FAIL),
        left_out=eligible.left_out(),
        unanswered=_unanswered(ledger, labelled),
        why_unknown="" if sample else _why_unknown(ledger, about.name, audit, version, bool(labelled)),
        why_judge_unused=unused,
        skips=skips_in(ctx, labelled, version),
        unit=ledger.unit,
    )


def _judgements(ctx: Context, ledger: Ledger, judge: str | None, scale: Scale) -> dict[str, float]:
    """The judge's scores that may correct a label, by run id.

    It fits the runs that trained it better than the rest. Their labels count, as those of unjudged runs.
    """
    if judge is None:
        return {}
    trained_on = training_of(ctx, judge).runs
    judged = ledger.judged.get(judge, {}).items()
    return {run: one.value for run, one in judged if run not in trained_on and scale.spans(one.value)}


@dataclass(frozen=True)
class _Figures:
    labels: Sequence[Label]
    judged: Sequence[float]
    coverage: Coverage
    use_judge: bool

    def measure(self, read: Callable[[float], float], bounds: Bounds) -> Measure:
        labels = [
            Label(read(one.human), None if one.judge is None else read(one.judge), one.chance)
            for one in self.labels
        ]
        judged = [*map(read, self.judged)]
        used = judged if self.use_judge else []
        unjudged = max(self.coverage.runs, len(labels)) - len(used)
        rate = corrected_rate(labels, used, unjudged=unjudged, bounds=bounds)
        corrected = _widened(rate, bounds) if self.coverage.sampled else rate.corrected
        judge_only = mean_estimate(judged, bounds=bounds)
        return Measure(judge_only, rate.humans_alone, corrected, bounds, labels, used, unjudged)


def _widened(rate: CorrectedRate, bounds: Bounds) -> Estimate:
    """The corrected estimate, with its interval widened by the error of the judge's mean.

    That mean came from a sample of the runs, so its error adds to that of the labels.
    """
    found, judge = rate.corrected, rate.judge_only.interval
    if found.value is None or found.interval is None or judge is None:
        return found
    extra = (rate.judge_weight or 0) * (judge[1] - judge[0]) / 2
    below, above = (math.hypot(end - found.value, extra) for end in found.interval)
    return replace(found, low=max(found.value - below, bounds[0]), high=min(found.value + above, bounds[1]))


def _unanswered(ledger: Ledger, labelled: Mapping[int, set[str]]) -> int:
    drawn = {run_id for key in labelled for run_id in ledger.draws[key].chances}
    return len(drawn.difference(*labelled.values()))


def _why_unknown(
    ledger: Ledger, dimension: str, audit: AuditRow | None, version: str | None, any_labelled: bool
) -> str:
    if audit and audit.rollout_key:
        return "This audit checks the two sides of a rollout, so it is not a random sample of a period."
    if audit and not audit.random:
        return (
            f"This queue holds suspect {audit.unit}s, not a random sample, so it says nothing about the rest."
        )
    if audit and (note := other_unit_note(audit, ledger.unit)):
        return note
    if any_labelled:
        return f"No audit has a blind label for a {ledger.unit} of version {version}."
    if not audit and any(key in ledger.of_other_unit for key in ledger.draws):
        drawn = "runs" if ledger.unit == "conversation" else "conversations"
        return f"The labelled audits drew {drawn}, and the project now counts {ledger.unit}s. Draw a new one."
    return f"{'This audit has no' if audit else 'No audit has a'} blind label on {dimension} yet."
