"""The difference between two sides' means, and its variance, from running sums.

Each unit (a user, say) is one observation in a stage: the mean of its runs. Sides are compared within each
stage, and the stages are weighted as in Cochran (1954), so that a trend over time cannot pass for a
difference when the split changes. A unit that returns in a later stage is allowed for as a cluster.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.stats.arrays import Bounds, Floats, Numbers, codes, finite

Whole = NDArray[np.int64]


class Contrast(NamedTuple):
    """All that a verdict needs to know of the runs so far. `a` and `b` are the two means."""

    a: float = 0
    b: float = 0
    variance: float = 0  # Of b - a.
    reach: float = 0  # The width of the scale; without one, twice the standard deviation.
    units_a: int = 0
    units_b: int = 0
    runs_a: int = 0
    runs_b: int = 0
    sign: int = 1  # -1 where lower is better.

    @property
    def gain(self) -> float:
        return self.sign * (self.b - self.a)


class Traffic(NamedTuple):
    """One entry for each run, in order of stage and then of time. Units are numbered from zero."""

    in_b: NDArray[np.bool_]
    unit: Whole
    stage: Whole

    def only(self, chosen: NDArray[Any] | slice) -> "Traffic":
        return Traffic(self.in_b[chosen], self.unit[chosen], self.stage[chosen])


def contrast(
    a: Numbers,
    b: Numbers,
    *,
    bounds: Bounds | None = None,
    units_a: Sequence[Hashable] | None = None,
    units_b: Sequence[Hashable] | None = None,
    sign: int = 1,
) -> Contrast:
    """The contrast of two plain samples.

    Values with the same entry in `units_a` count as one, and likewise for B.
    """
    sides = finite(a), finite(b)
    first, second = (
        codes(units) if units else np.arange(len(values))
        for values, units in zip(sides, (units_a, units_b), strict=True)
    )
    values = np.concatenate(sides)
    unit = np.concatenate([first, second + len(first)]).astype(np.int64)
    traffic = Traffic(np.arange(len(values)) >= len(first), unit, np.zeros(len(values), np.int64))
    return running_contrasts(values, traffic, [len(values)], bounds, sign)[0]


def running_contrasts(
    values: Floats, traffic: Traffic, ends: Sequence[int] | Whole, bounds: Bounds | None = None, sign: int = 1
) -> list[Contrast]:
    """The contrast as it stood after each of `ends` runs. A value of NaN is left out."""
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return [Contrast()] * len(ends)
    values, traffic, upto = values[known], traffic.only(known), np.searchsorted(known, ends)
    width = bounds[1] - bounds[0] if bounds else 0
    # For each end: the weight, both weighted means, their variance, that due to returning units, the spread.
    totals = np.zeros((6, len(upto)))
    carried = np.zeros(traffic.unit.max() + 1)
    starts = np.flatnonzero(np.diff(traffic.stage, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(values)], strict=True):
        part, its_ends = slice(start, stop), upto.clip(start, stop) - start
        totals += _stage(values[part], traffic.only(part), its_ends, width, carried)
    weight = np.where(totals[0], totals[0], 1)
    a, b, variance = totals[1] / weight, totals[2] / weight, (totals[3] + totals[4].clip(0)) / weight**2
    reach = np.full(len(upto), width) if bounds else 2 * np.sqrt(totals[5] / weight)
    first = np.zeros(len(values), bool)
    first[np.unique(traffic.unit * 2 + traffic.in_b, return_index=True)[1]] = True
    sides = ~traffic.in_b, traffic.in_b
    counts = [_running(counts)[upto] for counts in (*(first & side for side in sides), *sides)]
    columns = (column.tolist() for column in (a, b, variance, reach, *counts))
    return [Contrast._make((*row, sign)) for row in zip(*columns, strict=True)]


class Sums(NamedTuple):
    """Sums over one side's units in one stage. A unit's value is the mean of its runs."""

    units: int = 0
    runs: int = 0
    total: float = 0
    squares: float = 0


def summed_contrast(stages: Sequence[tuple[Sums, Sums]], bounds: Bounds) -> Contrast:
    """The contrast of A and B from each stage's sums, for more runs than fit in memory.

    No unit may be in two stages.
    """
    width = bounds[1] - bounds[0]
    (units_a, runs_a, *sums_a), (units_b, runs_b, *sums_b) = np.array(stages, float).transpose(1, 2, 0)
    a, b = _Moments(units_a, *sums_a), _Moments(units_b, *sums_b)
    weight, variance, _ = _weigh(a, b, width)
    total = float(weight.sum()) or 1
    means = float(weight @ a.mean) / total, float(weight @ b.mean) / total
    counts = (int(count.sum()) for count in (units_a, units_b, runs_a, runs_b))
    return Contrast(*means, float(variance.sum()) / total**2, width, *counts)


class _Moments:
    """The count, the mean and the sum of squared deviations of one side's units."""

    def __init__(self, n: Floats, total: Floats, squares: Floats) -> None:
        self.n, self.count = n, n.clip(1)
        self.mean = total / self.count
        self.squares = (squares - total * self.mean).clip(0)


class _Side(_Moments):
    """The moments of one side's units in one stage, at each of `ends`."""

    def __init__(self, values: Floats, unit: Whole, ends: Whole, carried: Floats) -> None:
        order = np.argsort(unit, kind="stable")
        unit, place, sums = unit[order], np.arange(len(unit)), _running(values[order])
        new, last = np.ones((2, len(unit)), bool)
        new[1:] = last[:-1] = unit[1:] != unit[:-1]
        start = np.maximum.accumulate(place * new)
        # Each run moves its unit's mean from `before` to `after`.
        after = (sums[1:] - sums[start]) / (place - start + 1)
        before, past = np.where(new, 0, after[place - 1]), carried[unit]
        steps = np.empty((5, len(unit)))
        steps[:, order] = new, after - before, after**2 - before**2, past * new, past * (after - before)
        n, total, squares, earlier, products = _running(steps)[:, ends]
        super().__init__(n, total, squares)
        self.covariance = (products - earlier * self.mean) / self.count
        self.units, self.influence = unit[last], (after[last] - self.mean[-1]) / self.count[-1]


def _stage(values: Floats, traffic: Traffic, ends: Whole, width: float, carried: Floats) -> Floats:
    """What one stage adds to the totals. Each unit's pull on the difference is added to `carried`."""
    ends = np.append(ends, len(values))
    a, b = (
        _Side(values[side], traffic.unit[side], _running(side)[ends], carried)
        for side in (~traffic.in_b, traffic.in_b)
    )
    weight, variance, pooled = _weigh(a, b, width)
    returning = 2 * weight * (b.covariance - a.covariance)
    carried[a.units] -= weight[-1] * a.influence
    carried[b.units] += weight[-1] * b.influence
    return np.array([weight, weight * a.mean, weight * b.mean, variance, returning, weight * pooled])[:, :-1]


def _weigh(a: _Moments, b: _Moments, width: float) -> tuple[Floats, Floats, Floats]:
    """A stage's weight, the variance of its weighted difference, and its units' pooled variance."""
    weight = a.n * b.n / (a.count + b.count)
    # One made-up observation of the widest spread, since a few equal scores do not prove that all are.
    caution = width**2 / 4
    pooled = (a.squares + b.squares + weight * (b.mean - a.mean) ** 2 + caution) / (a.count + b.count)
    apart = sum((side.squares + caution) / (side.count * (side.n - 1).clip(1)) for side in (a, b))
    # With rare failures and an uneven split, either usual estimate alone can be far too small.
    variance = np.maximum(weight**2 * apart, weight * pooled)
    return weight, variance, pooled


def _running(steps: NDArray[Any]) -> NDArray[Any]:
    """The sums of the first 0, 1, 2 and so on, along the last axis."""
    sums = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1), np.result_type(steps, np.int64))
    steps.cumsum(axis=-1, out=sums[..., 1:])
    return sums
