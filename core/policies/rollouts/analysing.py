"""From a rollout's runs to its verdict, with the warnings and the charts' points."""

import math

import numpy as np

from core.base.figures import percent
from core.base.text import counted
from core.base.workspace import Context
from core.policies.columns import clusters_of
from core.policies.comparison import DEFAULT_WINDOW
from core.policies.confounders import confounders
from core.policies.rollouts import words
from core.policies.rollouts.analysis import Analysis, Count, Point, Reading
from core.policies.rollouts.auditing import audits_of, read_audits
from core.policies.rollouts.decision import Check, decide, type_shortfall
from core.policies.rollouts.evidence import Evidence, evidence_after
from core.policies.rollouts.store import Rollout
from core.policies.rollouts.traffic import MOST_RUNS, Assigned, load_assigned
from core.policies.samples import Metric, choose_metric
from core.stats.arrays import PASS_FAIL, Bounds
from core.stats.contrast import Contrast, running_contrasts
from core.stats.sequence import LEAST_UNITS, gap, more_runs, off_plan
from core.stats.windows import sliding_means
from db.columns import now

_CHART_POINTS = 60
# A false alarm here holds a rollout up until a person looks, so it should be rare.
_FLAW_ALPHA = 0.001
_LEAST_MISSING_GAP = 0.05
_MANY_RUNS = 100


def analyse(ctx: Context, rollout: Rollout) -> Analysis:
    """A new interim analysis, which reads every run since the start. Pages use the stored `last_analysis`."""
    metric = metric_of(ctx, rollout)
    return analysis_of(ctx, rollout, metric, load_assigned(ctx, rollout, metric.series))


def analysis_of(ctx: Context, rollout: Rollout, metric: Metric, runs: Assigned) -> Analysis:
    audits, by_judge = audits_of(ctx, rollout), metric.series and metric.series.source == "judge"
    audited = read_audits(ctx, audits, runs, metric) if by_judge else None
    flaws = [*_uneven_split(rollout, runs, metric.unit), *_uneven_outcomes(rollout, runs, metric.unit)]
    stage, last = len(rollout.stages) - 1, rollout.next_share is None
    [evidence] = evidence_after(
        [len(runs.at)], runs, metric.bounds, stage=stage, last_stage=last, sign=metric.scale.sign
    )
    decision = decide(evidence._replace(flawed=bool(flaws), audited=audited), rollout.plan)
    on_score = not words.is_about_audit(decision.ground) and decision.ground != "too few ratings"
    needed = _runs_needed(rollout, evidence) if decision.action == "wait" and on_score else None
    rated = (evidence.rated.good.runs_a, evidence.rated.good.runs_b) if evidence.rated else (None, None)
    in_a, in_b = ~runs.traffic.in_b, runs.traffic.in_b
    mixed = confounders(
        (rollout.against, rollout.label),
        (runs.model[in_a].tolist(), runs.model[in_b].tolist()),
        (runs.task_type[in_a].tolist(), runs.task_type[in_b].tolist()),
        metric.unit,
    )
    unscored = [metric.caveat] if metric.caveat and len(runs.at) >= _MANY_RUNS else []
    return Analysis(
        at=now(),
        action=decision.action,
        ground=decision.ground,
        headline=words.headline(rollout, decision, metric.unit),
        finding=words.finding(rollout, decision, metric, evidence),
        more_runs=needed,
        warnings=[*flaws, *mixed, *unscored, *_thin_traffic(rollout, runs, evidence.errors, metric.unit)],
        dimension=metric.dimension,
        scale=metric.scale,
        source=str(metric.series) if metric.series else None,
        a=_count(evidence.errors.runs_a, evidence.score.runs_a, evidence.errors.units_a, rated[0]),
        b=_count(evidence.errors.runs_b, evidence.score.runs_b, evidence.errors.units_b, rated[1]),
        excluded=runs.excluded,
        unassigned=runs.unassigned,
        readings=[*map(_reading, decision.checks)],
        audits=[one.id for one in audits],
        unit=metric.unit,
        needs_audit=bool(by_judge),
        sequence=_sequence(runs, metric.bounds),
        windows_a=_windows(runs, False, metric.bounds),
        windows_b=_windows(runs, True, metric.bounds),
    )


take_look = analyse  # Its released name.


def metric_of(ctx: Context, rollout: Rollout) -> Metric:
    """The metric that the rollout is judged on.

    A run counts through its guidance, so it need not carry the version's label.
    """
    labelled = choose_metric(ctx, [*filter(None, [rollout.baseline, rollout.label])])
    return labelled if labelled.series else choose_metric(ctx, [])


def _runs_needed(rollout: Rollout, evidence: Evidence) -> int | None:
    """How many more runs it takes until the score gives a verdict and nothing else holds it up.

    This assumes the present split.
    """
    plan, score, share = rollout.plan, evidence.score, rollout.share
    to_verdict = more_runs(score, tolerance=plan.tolerance * score.reach)
    if to_verdict is None:
        return None
    to_least = (plan.least_runs - score.runs_a) / (1 - share), (plan.least_runs - score.runs_b) / share
    growth = max((type_shortfall(found, score, plan) for found in evidence.task_types.values()), default=0)
    # A version that is losing will be rolled back without waiting for its task types.
    to_types = (growth - 1) * (score.runs_a + score.runs_b) if score.gain >= 0 else 0
    runs = max(to_verdict, *to_least, to_types)
    return int(float(f"{runs:.2g}")) if 1 <= runs < math.inf else None


def _uneven_split(rollout: Rollout, runs: Assigned, noun: str) -> list[str]:
    in_b, unit, stages = runs.traffic
    for number, stage in enumerate(rollout.stages):
        a, b = (len(np.unique(unit[(stages == number) & side])) for side in (~in_b, in_b))
        if off_plan(a, b, stage.share, alpha=_FLAW_ALPHA):
            return [
                f"The split differs from the plan: {rollout.label} has {percent(b / (a + b))} of "
                f"{counted(a + b, rollout.plan.split_by(noun))} where it should have "
                f"{percent(stage.share)}. One version's runs may be lost, relabelled or excluded, "
                "which would bias the verdict."
            ]
    return []


def _uneven_outcomes(rollout: Rollout, runs: Assigned, noun: str) -> list[str]:
    [missing] = running_contrasts(np.isnan(runs.score).astype(float), runs.traffic, [len(runs.at)], PASS_FAIL)
    if (
        gap(missing, alpha=_FLAW_ALPHA).verdict == "unclear"
        or abs(missing.b - missing.a) < _LEAST_MISSING_GAP
    ):
        return []
    return [
        f"Outcomes are missing for {percent(missing.b)} of the {noun}s of {rollout.label}, and for "
        f"{percent(missing.a)} of those of {rollout.against}. If failures go unscored, the verdict is biased."
    ]


def _thin_traffic(rollout: Rollout, runs: Assigned, seen: Contrast, noun: str) -> list[str]:
    warnings, unit = [], rollout.plan.split_by(noun)
    if runs.unassigned >= max(_MANY_RUNS, len(runs.at)):
        warnings.append(
            f"Most {noun}s do not count. "
            "A run must ask for guidance, and carry the answer's id in guidance_ids."
        )
    few = min(seen.units_a, seen.units_b)
    if few < LEAST_UNITS and seen.runs_a + seen.runs_b >= 2 * rollout.plan.least_runs:
        other = "task" if noun == "run" else noun
        advice = f"Widen it, or stop it and split by {other}." if unit == "user" else "Send varied task ids."
        warnings.append(
            f"One version has only {counted(few, unit)}, and a verdict needs {LEAST_UNITS}. {advice}"
        )
    if runs.capped:
        warnings.append(f"Only the latest {MOST_RUNS:,} {noun}s are used.")
    return warnings


def _count(runs: int, scored: int, units: int, rated: int | None) -> Count:
    return Count(runs=runs, scored=scored, pending=runs - scored, units=units, rated=rated)


def _reading(check: Check) -> Reading:
    found, known = check.found, check.gap.difference is not None
    return Reading(
        measure=check.measure,
        task_type=check.task_type,
        standing=check.standing,
        a=found.a if known else None,
        b=found.b if known else None,
        runs_a=found.runs_a,
        runs_b=found.runs_b,
        difference=check.gap.difference,
        interval=check.gap.interval,
    )


def _sequence(runs: Assigned, bounds: Bounds) -> list[Point]:
    scored = np.flatnonzero(~np.isnan(runs.score))
    if not len(scored):
        return []
    ends = np.unique(scored[np.linspace(0, len(scored) - 1, _CHART_POINTS).round().astype(int)]) + 1
    points = []
    for end, found in zip(ends, running_contrasts(runs.score, runs.traffic, ends, bounds), strict=True):
        if interval := gap(found).interval:
            at, count, (low, high) = runs.at[end - 1], found.runs_a + found.runs_b, interval
            points.append(Point(at=at, runs=count, value=found.b - found.a, low=low, high=high))
    return points


def _windows(runs: Assigned, in_b: bool, bounds: Bounds) -> list[Point]:
    own = np.flatnonzero((runs.traffic.in_b == in_b) & ~np.isnan(runs.score)).tolist()
    own.sort(key=runs.at.__getitem__)
    clusters = clusters_of(runs.traffic.unit[own])
    windows = sliding_means(
        runs.score[own], DEFAULT_WINDOW, bounds=bounds, clusters=clusters, max_points=_CHART_POINTS
    )
    return [
        Point(at=runs.at[own[last]], runs=mean.n, value=mean.value, low=mean.low, high=mean.high)
        for last, mean in ((window.last, window.mean) for window in windows)
    ]
