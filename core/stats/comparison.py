"""Is version B better than version A? The interval, the p-value and the verdict always agree.

Paired: exact McNemar, or Student's t on each task's difference. Unpaired: Welch (1947) on clusters,
with the padded variance of Agresti and Caffo (2000) on bounded scales.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from core.stats.arrays import Bounds, Floats, Numbers, columns, covering
from core.stats.intervals import ALPHA, Estimate, Spread, t_p_value, t_quantile
from core.stats.mcnemar import mcnemar_interval, mcnemar_p_value

Direction: TypeAlias = Literal["better", "worse", "unclear"]
Method: TypeAlias = Literal["mcnemar", "paired_t", "welch"]

_SMALLEST_P = 1e-15


@dataclass(frozen=True)
class Comparison:
    method: Method
    difference: float | None = None  # B minus A
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    pairs: int = 0
    gained: int = 0  # tasks on which B's mean is higher
    lost: int = 0
    higher_is_better: bool = True

    @property
    def verdict(self) -> Direction:
        if self.difference is None or self.p_value is None or self.p_value >= ALPHA:
            return "unclear"
        return "better" if (self.difference > 0) == self.higher_is_better else "worse"


def compare_task_means(
    before: Floats, after: Floats, *, single: bool, bounds: Bounds | None, higher_is_better: bool = True
) -> Comparison:
    """Compare two versions by each shared task's two means, so that every task counts once.

    `single` says that each mean is of one trial.

    `bounds` are the scale's ends: (0, 1) for pass or fail, None for cost, latency and the like.
    """
    if not len(before):
        return Comparison("paired_t", higher_is_better=higher_is_better)
    means = np.concatenate([before, after])
    change = task_changes(before, after)
    pairs, gained, lost = len(change), int((change > 0).sum()), int((change < 0).sum())
    span = _span(bounds, means)

    if bounds and span and single and np.isin(means, bounds).all():
        low, high = mcnemar_interval(gained, lost, pairs)
        difference = span * (gained - lost) / pairs
        result = Comparison("mcnemar", difference, (span * low, span * high), mcnemar_p_value(gained, lost))
    else:
        result = _paired_t(change, span)
    return replace(result, pairs=pairs, gained=gained, lost=lost, higher_is_better=higher_is_better)


def task_changes(before: Floats, after: Floats) -> Floats:
    """Each task's change in mean. A difference that is only rounding is no change."""
    return np.where(np.isclose(after, before, rtol=1e-12, atol=0), 0.0, after - before)


def compare_unpaired(
    a: Numbers,
    b: Numbers,
    *,
    bounds: Bounds | None,
    clusters_a: Sequence[Hashable] | None = None,
    clusters_b: Sequence[Hashable] | None = None,
    higher_is_better: bool = True,
) -> Comparison:
    """Compare runs of different tasks. Values with the same cluster count as one observation."""
    (before, weights_a), (after, weights_b) = columns(a), columns(b)
    if not len(before) or not len(after):
        return Comparison("welch", higher_is_better=higher_is_better)
    sides = Spread.of(before, weights_a, clusters_a), Spread.of(after, weights_b, clusters_b)
    result = welch(*sides, bounds and covering(bounds, before, after))
    return replace(result, higher_is_better=higher_is_better)


def compare_rates(a: Estimate, b: Estimate) -> Comparison:
    """Compare two rates of independent runs, of which only the counts are known."""
    if a.value is None or b.value is None:
        return Comparison("welch")
    before, after = (Spread(rate, rate * (1 - rate) / n, n) for rate, n in ((a.value, a.n), (b.value, b.n)))
    return welch(before, after, (0, 1))


def welch(a: Spread, b: Spread, bounds: Bounds | None) -> Comparison:
    """The difference of two independent means."""
    difference = b.mean - a.mean
    if min(a.units, b.units) <= 1:
        return Comparison("welch", difference)
    variances = [_padded_variance(side, bounds) if bounds else side.unbiased_variance for side in (a, b)]
    total = sum(variances)
    shares = [variance / total for variance in variances] if total else [0.5, 0.5]
    freedom = 1 / sum(share**2 / (side.units - 1) for share, side in zip(shares, (a, b), strict=True))
    # No shuffle of so few clusters between the versions can be rarer than one in (a + b choose a).
    log_shuffles = math.lgamma(a.units + b.units + 1) - math.lgamma(a.units + 1) - math.lgamma(b.units + 1)
    least_p = 2 * math.exp(-log_shuffles)
    return _t_test("welch", difference, math.sqrt(total), max(freedom, 1), least_p, _span(bounds))


def _paired_t(changes: Floats, span: float | None) -> Comparison:
    n, difference = len(changes), float(changes.mean())
    if n < 2:
        return Comparison("paired_t", difference)
    # Under no effect each changed task goes either way, so k of them cannot give less than 2 / 2^k.
    least_p = 2 * 0.5 ** int(np.count_nonzero(changes))
    error = float(changes.std(ddof=1)) / math.sqrt(n)
    result = _t_test("paired_t", difference, error, n - 1, least_p, span)
    if span is None or least_p < ALPHA:
        return result
    # So few changes say little about their size: allow for large ones that n tasks could have missed.
    unseen = span * (1 - (ALPHA / 2) ** (1 / n))
    low, high = result.interval or (0.0, 0.0)
    return replace(result, interval=(min(low, -unseen), max(high, unseen)))


def _t_test(
    method: Method, difference: float, error: float, freedom: float, least_p: float, span: float | None
) -> Comparison:
    """A t-test whose error is raised until p is at least `least_p`, so the interval widens with it."""
    error = max(error, abs(difference) / t_quantile(freedom, min(max(least_p, _SMALLEST_P), 0.5) / 2))
    if error == 0:
        return Comparison(method, difference, None, 1.0)
    margin, limit = t_quantile(freedom) * error, span or math.inf
    interval = max(difference - margin, -limit), min(difference + margin, limit)
    return Comparison(method, difference, interval, t_p_value(difference / error, freedom))


def _padded_variance(side: Spread, bounds: Bounds) -> float:
    low, high = bounds
    trials = side.trials(bounds)
    padded = (side.mean * trials + low + high) / (trials + 2)
    return (padded - low) * (high - padded) / trials


def _span(bounds: Bounds | None, *values: Floats) -> float | None:
    if bounds is None:
        return None
    low, high = covering(bounds, *values)
    return high - low
