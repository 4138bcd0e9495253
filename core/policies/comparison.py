"""Is version B better than version A: overall, over time, by task type, and in what it spends?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from core.base.workspace import Context
from core.policies import versions
from core.policies.columns import Runs, clusters_of
from core.policies.confounders import confounders
from core.policies.measures import EFFORTS, Effort, Measured
from core.policies.pairing import SCORE, Pairing, estimate, pair
from core.policies.ratings import Ratings, by_customer, compare_ratings
from core.policies.samples import Metric, Sample, choose_metric, load_sample
from core.stats.arrays import Whole
from core.stats.comparison import Comparison
from core.stats.contrast import contrast
from core.stats.intervals import Estimate
from core.stats.sequence import Gap, gap
from core.stats.windows import Window, sliding_means

DEFAULT_WINDOW = 50
_CHART_POINTS = 60


@dataclass(frozen=True)
class Side:
    label: str
    sample: Sample
    scored: Runs
    mean: Estimate

    @property
    def unscored(self) -> int:
        return len(self.sample.runs) - len(self.scored)


@dataclass(frozen=True)
class Spending:
    effort: Effort
    a: Measured
    b: Measured
    result: Comparison


@dataclass(frozen=True)
class TypeSplit:
    task_type: str | None
    a: Estimate
    b: Estimate
    result: Comparison


@dataclass(frozen=True)
class VersionComparison:
    """Two versions compared on one metric.

    Each side's mean is of all its scored runs; `result` is of those that `pairing` uses.
    """

    metric: Metric
    a: Side
    b: Side
    pairing: Pairing
    result: Comparison
    ratings: Ratings | None = None

    @property
    def unmatched(self) -> tuple[int, int]:
        return len(self.a.scored) - len(self.pairing.a), len(self.b.scored) - len(self.pairing.b)

    @cached_property
    def confounders(self) -> list[str]:
        a, b = self.a.scored, self.b.scored
        models, types = (a.model.tolist(), b.model.tolist()), (a.task_type.tolist(), b.task_type.tolist())
        return confounders((self.a.label, self.b.label), models, types, self.metric.unit)

    def sequence(self) -> Gap:
        """B minus A, unpaired. Unlike `result`, it may be read again and again as runs arrive.

        Runs are alike within a cluster, and so are those of one user. The more cautious reading counts.
        """
        by_cluster = self._gap(lambda runs: runs.cluster)
        by_user = self._gap(lambda runs: np.where(runs.user, runs.user, runs.key))
        # Too few users for an interval are service accounts, which say nothing of which runs are alike.
        if by_cluster.margin is None or by_user.margin is None:
            return by_cluster
        return by_user if by_user.margin > by_cluster.margin else by_cluster

    def _gap(self, units: Callable[[Runs], Whole]) -> Gap:
        a, b = self.a.scored, self.b.scored
        units_a, units_b = units(a).tolist(), units(b).tolist()
        bounds, sign = self.metric.bounds, self.metric.scale.sign
        return gap(contrast(a.score, b.score, bounds=bounds, units_a=units_a, units_b=units_b, sign=sign))

    def windows(self, side: Side, size: int = DEFAULT_WINDOW) -> list[Window]:
        scores, clusters = side.scored.score, clusters_of(side.scored.cluster)
        return sliding_means(
            scores, size, bounds=self.metric.bounds, clusters=clusters, max_points=_CHART_POINTS
        )

    def spending(self) -> list[Spending]:
        """The steps, latency and cost of both versions, over scored and unscored runs alike."""
        everything = self.a.unscored == self.b.unscored == 0 and not self.metric.by_customers
        pairing = self.pairing if everything else pair(self.a.sample.runs, self.b.sample.runs)
        found = []
        for effort in EFFORTS:
            a, b = effort.of(pairing.a), effort.of(pairing.b)
            known = not (a.why_unknown or b.why_unknown)
            result = (
                pairing.compare(effort.read, None, higher_is_better=False) if known else Comparison("welch")
            )
            found.append(Spending(effort, a, b, result))
        return found

    def by_task_type(self, most: int) -> list[TypeSplit]:
        """The `most` commonest types, each compared as if it were all there is."""
        a, b, bounds = self.a.scored, self.b.scored, self.metric.bounds
        splits = []
        for name, _ in (a.task_types() + b.task_types()).most_common(most):
            pairing = pair(a.of_type(name), b.of_type(name))
            before, after = (estimate(runs, SCORE, bounds) for runs in (pairing.a, pairing.b))
            splits.append(TypeSplit(name, before, after, _compare_scores(pairing, self.metric)))
        return splits


def compare(
    ctx: Context,
    a: str,
    b: str,
    *,
    dimension: str | None = None,
    source: str | None = None,
    latest: int | None = None,
    until: datetime | None = None,
) -> VersionComparison:
    """Compare two versions on all their runs, or on the `latest` of each, that began before `until`."""
    for label in (a, b):
        versions.require_known(ctx, label)
    metric = choose_metric(ctx, [a, b], dimension, source)
    before, after = (_side(ctx, label, metric, latest, until) for label in (a, b))
    pairing = pair(before.scored, after.scored)
    ratings = compare_ratings(ctx, before.sample.runs, after.sample.runs)
    return VersionComparison(metric, before, after, pairing, _compare_scores(pairing, metric), ratings)


def compare_runs(metric: Metric, labels: tuple[str, str], a: Runs, b: Runs) -> VersionComparison:
    """Compare two sets of scored runs that the caller has chosen."""
    before, after = (
        Side(label, Sample(label, runs, capped=False, excluded=0), runs, estimate(runs, SCORE, metric.bounds))
        for label, runs in zip(labels, (a, b), strict=True)
    )
    pairing = pair(a, b)
    return VersionComparison(metric, before, after, pairing, _compare_scores(pairing, metric))


def _compare_scores(pairing: Pairing, metric: Metric) -> Comparison:
    result = pairing.compare(SCORE, metric.bounds, higher_is_better=metric.scale.higher_is_better)
    return result if result.higher_is_better else replace(result, gained=result.lost, lost=result.gained)


def _side(ctx: Context, label: str, metric: Metric, latest: int | None, until: datetime | None) -> Side:
    sample = load_sample(ctx, label, metric.series, latest, until)
    scored = by_customer(sample.runs.scored()) if metric.by_customers else sample.runs.scored()
    return Side(label, sample, scored, estimate(scored, SCORE, metric.bounds))
