"""Pearson's r (1895), Spearman's rho (1904) and Kendall's tau-b (1945), with sampling weights.

A weight counts as that many copies of its pair. Each is None when either side never varies.
"""

import numpy as np

from core.stats.arrays import Floats, Numbers, columns


def pearson(x: Numbers, y: Numbers, weights: Numbers | None = None) -> float | None:
    first, second, weight = columns(x, y, weights=weights)
    if not _both_vary(first, second):
        return None
    covariance = np.cov(first, second, aweights=weight, ddof=0)
    return float(np.clip(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]), -1, 1))


def spearman(x: Numbers, y: Numbers, weights: Numbers | None = None) -> float | None:
    first, second, weight = columns(x, y, weights=weights)
    return pearson(midranks(first, weight), midranks(second, weight), weight)


def kendall(x: Numbers, y: Numbers, weights: Numbers | None = None) -> float | None:
    from scipy.stats import weightedtau

    first, second, weight = columns(x, y, weights=weights)
    if not _both_vary(first, second):
        return None
    # With rank=False, SciPy hands the weigher each pair's index.
    tau = weightedtau(first, second, rank=False, weigher=weight.tolist().__getitem__, additive=False)
    return float(tau.statistic)


def midranks(values: Floats, weights: Floats) -> Floats:
    """The weight that lies below each value, with half of its ties."""
    _, level = np.unique(values, return_inverse=True)
    mass = np.bincount(level, weights)
    return np.asarray((mass.cumsum() - mass / 2)[level], dtype=np.float64)


def _both_vary(x: Floats, y: Floats) -> bool:
    return len(x) > 1 and bool(np.ptp(x) > 0 and np.ptp(y) > 0)
