"""Rates and means with their intervals.

Rates: Wilson (1927). Bounded means: the same interval at an effective sample size, after Korn and
Graubard (1998). Unbounded means: Student's t with the cluster-robust variance of Liang and Zeger (1986).
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from core.stats.arrays import PASS_FAIL, Bounds, Floats, Numbers, codes, columns, covering, effective_size

ALPHA = 0.05
Z = NormalDist().inv_cdf(1 - ALPHA / 2)

# A few equal scores do not prove that scores never vary, so the observed spread is blended with this
# many observations' worth of the widest spread that the scale allows.
_CAUTION = 2


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval and its count. What cannot be computed is None."""

    value: float | None
    low: float | None
    high: float | None
    n: int

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    @classmethod
    def unknown(cls, n: int = 0) -> "Estimate":
        return cls(None, None, None, n)


@dataclass(frozen=True)
class Spread:
    """A mean, its plug-in variance, and how many equal, independent units it rests on."""

    mean: float
    variance: float
    units: float

    @classmethod
    def of(cls, values: Floats, weights: Floats, clusters: Sequence[Hashable] | None = None) -> "Spread":
        if clusters is not None and len(clusters) != len(values):
            raise ValueError("Each value needs one cluster.")
        mean = float(np.clip(np.average(values, weights=weights), values.min(), values.max()))
        deviations = weights * (values - mean)
        if clusters is not None:
            cluster = codes(clusters)
            deviations, weights = (np.bincount(cluster, x).astype(float) for x in (deviations, weights))
        return cls(mean, float((deviations**2).sum() / weights.sum() ** 2), effective_size(weights))

    @property
    def unbiased_variance(self) -> float:
        return self.variance * self.units / (self.units - 1)

    def trials(self, bounds: Bounds) -> float:
        """The number of pass-or-fail trials that would be as informative."""
        widest = (self.mean - bounds[0]) * (bounds[1] - self.mean)
        dispersion = self.variance * self.units / widest if widest > 0 else 1.0
        return self.units * (self.units + _CAUTION) / (self.units * dispersion + _CAUTION)


def t_quantile(freedom: float, tail: float = ALPHA / 2) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))


def t_p_value(statistic: float, freedom: float) -> float:
    """The two-sided p-value of Student's t."""
    from scipy.special import stdtr

    return 2 * float(stdtr(freedom, -abs(statistic)))


def wilson(passed: float, n: int) -> Estimate:
    """The rate of `passed` in `n` independent trials."""
    if not 0 <= passed <= n:
        raise ValueError(f"Cannot have {passed} passes in {n} trials.")
    return Estimate(passed / n, *wilson_ends(passed / n, n), n) if n else Estimate.unknown()


def mean_estimate(
    values: Numbers,
    *,
    bounds: Bounds | None = None,
    clusters: Sequence[Hashable] | None = None,
    weights: Numbers | None = None,
) -> Estimate:
    """The mean of scores on a scale with ends `bounds`, or of unbounded values such as cost.

    Values with the same entry in `clusters` count as one observation. Unbounded values get no interval
    from a single cluster or when they never vary, as nothing then tells how far they could.
    """
    array, weight = columns(values, weights=weights)
    n = len(array)
    if not n:
        return Estimate.unknown()
    spread = Spread.of(array, weight, clusters)
    if bounds is not None:
        low, high = covering(bounds, array)
        trials = spread.trials((low, high))
        if clusters is not None and len(set(clusters)) < n:
            # How alike a cluster's values are is itself estimated, from few clusters.
            trials *= (Z / t_quantile(spread.units)) ** 2
        ends = wilson_ends((spread.mean - low) / (high - low), trials)
        return Estimate(spread.mean, low + ends[0] * (high - low), low + ends[1] * (high - low), n)
    if spread.units <= 1 or spread.variance == 0:
        return Estimate(spread.mean, None, None, n)
    margin = t_quantile(max(spread.units - 1, 1)) * math.sqrt(spread.unbiased_variance)
    return Estimate(spread.mean, spread.mean - margin, spread.mean + margin, n)


def clustered_rate(passed: int, n: int, sample: Numbers, clusters: Sequence[Hashable]) -> Estimate:
    """The rate of all `n` values, whose clusters are taken to be like those of a sample of them."""
    if len(sample) >= n:
        return mean_estimate(sample, bounds=PASS_FAIL, clusters=clusters)
    values, weights = columns(sample)
    worth = Spread.of(values, weights, clusters).trials(PASS_FAIL) / len(values)
    return Estimate(passed / n, *wilson_ends(passed / n, n * min(worth, 1)), n)


def wilson_ends(rate: float, trials: float) -> tuple[float, float]:
    """Wilson's interval, for a count of trials that need not be whole."""
    pull = Z**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return (centre - margin if rate > 0 else 0.0, centre + margin if rate < 1 else 1.0)
