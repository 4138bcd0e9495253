"""Everything about how one judge agrees with people on one dimension; see each figure's module."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from core.stats import correlation
from core.stats.arrays import PASS_FAIL, Bounds, Clusters, Floats, Numbers, codes, columns, finite
from core.stats.intervals import Estimate, mean_estimate
from core.stats.kappa import cohen_kappa, positions

_ALL = slice(None)


@dataclass(frozen=True)
class Agreement:
    n: int
    exact: Estimate
    kappa: Estimate
    bias: Estimate  # judge minus human, in the scale's units
    true_positive_rate: Estimate  # of the runs that people pass, the share that the judge passes
    true_negative_rate: Estimate  # of the runs that people fail, the share that the judge fails
    levels: tuple[float, ...]
    confusion: tuple[tuple[int, ...], ...]  # unweighted counts: [human's level][judge's level]
    _columns: tuple[Floats, Floats, Floats] = field(repr=False, compare=False)

    # On demand, since a verdict needs none of them, and SciPy's statistics take a second to import.
    @property
    def pearson(self) -> float | None:
        return correlation.pearson(*self._columns)

    @property
    def spearman(self) -> float | None:
        return correlation.spearman(*self._columns)

    @cached_property
    def kendall(self) -> float | None:
        return correlation.kendall(*self._columns)

    @property
    def outside_commonest(self) -> int:
        """How many of the people's labels are not at their commonest level."""
        return self.n - max(sum(row) for row in self.confusion)


def nearest_levels(scores: Numbers, levels: Numbers) -> NDArray[np.intp]:
    """Each score's place among the levels: the nearer one, or the lower if halfway."""
    return np.ceil(positions(finite(scores), levels) - 0.5).astype(np.intp)


def alike(judge: Numbers, human: Numbers, levels: Numbers, *, continuous: bool) -> NDArray[np.bool_]:
    """Whether each pair of scores is at the same level.

    A continuous scale has none, so there: whether they are closer than two of `levels` are.
    """
    if continuous:
        return abs(positions(finite(judge), levels) - positions(finite(human), levels)) < 1 - 1e-9
    return np.asarray(nearest_levels(judge, levels) == nearest_levels(human, levels))


def measure_agreement(
    judge: Numbers,
    human: Numbers,
    levels: Numbers,
    *,
    pass_mark: float | None = None,
    weights: Numbers | None = None,
    continuous: bool = False,
    sign: int = 1,
    clusters: Clusters = None,
) -> Agreement:
    """Compare paired scores on a scale with these `levels`; a score at or above `pass_mark` passes.

    With a `sign` of -1, one at or below it does. Pairs in one of `clusters` are not independent.

    In the confusion matrix, a score between levels counts at the nearer one. So for a continuous scale,
    pass evenly spaced levels to serve as bins.
    """
    judged, labelled, weight = columns(judge, human, weights=weights)
    scale = tuple(sorted({float(level) for level in levels}))
    column, row = nearest_levels(judged, scale), nearest_levels(labelled, scale)
    confusion = np.zeros((len(scale), len(scale)), dtype=int)
    np.add.at(confusion, (row, column), 1)

    cluster = None if clusters is None else codes(clusters)

    def mean(values: Floats, bounds: Bounds | None, among: NDArray[np.bool_] | slice = _ALL) -> Estimate:
        together = None if cluster is None else cluster[among].tolist()
        return mean_estimate(values[among], bounds=bounds, weights=weight[among], clusters=together)

    positive = negative = Estimate.unknown()
    if pass_mark is not None:
        passes = sign * labelled >= sign * pass_mark
        right = ((sign * judged >= sign * pass_mark) == passes).astype(float)
        positive, negative = mean(right, PASS_FAIL, passes), mean(right, PASS_FAIL, ~passes)

    same = alike(judged, labelled, scale, continuous=continuous)
    span = scale[-1] - scale[0]
    return Agreement(
        n=len(judged),
        exact=mean(same.astype(float), PASS_FAIL),
        kappa=cohen_kappa(judged, labelled, scale, weight, clusters),
        bias=mean(judged - labelled, (-span, span) if span else None),
        true_positive_rate=positive,
        true_negative_rate=negative,
        levels=scale,
        confusion=tuple(map(tuple, confusion.tolist())),
        _columns=(judged, labelled, weight),
    )
