"""Does a judge's error move with something else, among runs that people scored alike?

Weighted least squares with a fixed effect for each human score. Without that, anything tied to real quality
would look like a fault, as a judge can only overrate a failed run and only underrate a perfect one. The
standard error is the larger of the classical and the robust one (Angrist and Pischke 2009, chapter 8).
"""

import math
from dataclasses import dataclass

import numpy as np

from core.stats.arrays import Bounds, Floats, covering, effective_size
from core.stats.intervals import Estimate, t_p_value, t_quantile

MIN_LABELS = 10
_BINS = 10


@dataclass(frozen=True)
class Shift:
    """A shift in a judge's error. `flagged` means both beyond chance and large enough to matter."""

    size: Estimate  # in the scale's units
    p_value: float | None
    flagged: bool

    @classmethod
    def unknown(cls, n: int) -> "Shift":
        return cls(Estimate.unknown(n), None, False)


def measure_shift(
    errors: Floats,
    cause: Floats,
    human: Floats,
    weights: Floats,
    bounds: Bounds,
    *,
    alpha: float,
    least: float,
) -> Shift:
    """The change in `errors` for one unit of `cause`; flagged from `least`, a share of the scale."""
    n = len(errors)
    if n < MIN_LABELS:
        return Shift.unknown(n)
    low, high = covering(bounds, human)
    _, level = np.unique(np.round((human - low) / (high - low) * _BINS), return_inverse=True)
    mass = np.bincount(level, weights)
    x, y = (values - (np.bincount(level, weights * values) / mass)[level] for values in (cause, errors))
    leverage, freedom = float(weights @ x**2), effective_size(weights) - len(mass) - 1
    if leverage < 1e-9 or freedom < 1:
        return Shift.unknown(n)

    influence = weights * x / leverage
    slope = float(influence @ y)
    squares = (y - slope * x) ** 2
    variance = max(influence**2 @ squares, (influence**2).sum() * np.average(squares, weights=weights))
    error = math.sqrt(variance * effective_size(weights) / freedom)
    if error < 1e-12 and abs(slope) < 1e-12:
        return Shift(Estimate(0.0, None, None, n), 1.0, False)
    p_value = t_p_value(slope / error, freedom) if error else 0.0
    margin = t_quantile(freedom) * error
    flagged = p_value < alpha and abs(slope) >= least * (high - low)
    return Shift(Estimate(slope, slope - margin, slope + margin, n), p_value, flagged)
