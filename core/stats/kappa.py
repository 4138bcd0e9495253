"""Cohen's kappa with quadratic weights (Cohen 1968), which on two levels is plain kappa (Cohen 1960).

Intervals come from the Bayesian bootstrap (Rubin 1981), run with a few imagined pairs that agree and
again with some that do not. The wider ends count, so a short streak either way does not pass for certainty.
Pairs of one cluster are drawn together, and the imagined ones are then whole clusters too.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from core.stats.arrays import Clusters, Floats, Numbers, codes, columns, effective_size, finite
from core.stats.intervals import ALPHA, Estimate

_DRAWS = 2000
_IMAGINED_LEVELS = 5
_MAX_GROUPS = 300


def positions(scores: Floats, levels: Numbers) -> Floats:
    """Each score's rank on the scale. One between two levels, such as a median, keeps its fraction."""
    ordered = np.unique(finite(levels))
    if not len(ordered):
        raise ValueError("A scale needs levels.")
    return np.asarray(np.interp(scores, ordered, np.arange(len(ordered))))


def cohen_kappa(
    judge: Numbers, human: Numbers, levels: Numbers, weights: Numbers | None = None, clusters: Clusters = None
) -> Estimate:
    """Agreement beyond chance. Unknown when both sides only ever give one and the same level."""
    *scores, weight = columns(judge, human, weights=weights)
    return _contrast(scores, np.array([1.0]), levels, weight, clusters)


def kappa_difference(
    old: Numbers,
    new: Numbers,
    human: Numbers,
    levels: Numbers,
    weights: Numbers | None = None,
    clusters: Clusters = None,
) -> Estimate:
    """The new judge's kappa minus the old one's, on the same labelled runs."""
    *scores, weight = columns(old, new, human, weights=weights)
    return _contrast(scores, np.array([-1.0, 1.0]), levels, weight, clusters)


def _contrast(
    scores: list[Floats], signs: Floats, levels: Numbers, weights: Floats, clusters: Clusters
) -> Estimate:
    """A signed sum of the judges' kappas. The last of `scores` is the people's."""
    rows = np.column_stack([positions(column, levels) for column in scores])
    n = len(rows)
    if not n or any(np.ptp(rows[:, [judge, -1]]) == 0 for judge in range(len(signs))):
        return Estimate.unknown(n)
    value = float(_kappas(weights @ _moments(rows)) @ signs)
    rng = np.random.default_rng(0)
    agreeing, differing = _imagined_moments(rng, len(set(levels)), rows.shape[1])
    if clusters is None or len(set(clusters)) == n:
        hopeful = _resampled_moments(rng, rows, weights) + agreeing
    else:
        hopeful = _resampled_clusters(rng, rows, weights, codes(clusters)) + agreeing
    wary = hopeful + differing
    ends = [np.quantile(_kappas(draws) @ signs, [ALPHA / 2, 1 - ALPHA / 2]) for draws in (hopeful, wary)]
    return Estimate(value, min(float(np.min(ends)), value), max(float(np.max(ends)), value), n)


def _moments(rows: Floats) -> Floats:
    """What kappa needs of each row: a count, the scores, their squares, and judge times human."""
    return np.column_stack([np.ones(len(rows)), rows, rows**2, rows * rows[:, -1:]])


def _kappas(totals: Floats) -> Floats:
    mean, square, cross = np.split(totals[..., 1:] / totals[..., :1], 3, axis=-1)
    squares = square[..., :-1] + square[..., -1:]
    observed = squares - 2 * cross[..., :-1]
    by_chance = squares - 2 * mean[..., :-1] * mean[..., -1:]
    return np.asarray(1 - observed / by_chance)


def _resampled_moments(rng: np.random.Generator, rows: Floats, weights: Floats) -> Floats:
    # Equal rows share one draw, which is quick and makes the result independent of the rows' order.
    cells, counts = np.unique(np.column_stack([rows, weights]), axis=0, return_counts=True)
    moments = _moments(cells[:, :-1]) * cells[:, -1:]
    if len(cells) > _MAX_GROUPS:
        shuffled = rng.permutation(np.repeat(moments, counts, axis=0))
        moments = np.array([group.sum(axis=0) for group in np.array_split(shuffled, _MAX_GROUPS)])
        counts = np.ones(_MAX_GROUPS, dtype=int)
    return np.asarray(rng.standard_gamma(counts, (_DRAWS, len(counts))) @ moments)


def _resampled_clusters(
    rng: np.random.Generator, rows: Floats, weights: Floats, cluster: NDArray[np.intp]
) -> Floats:
    """Draws of the moments, in units of one cluster of the effective size."""
    groups = rng.permutation(cluster.max() + 1)[cluster] % _MAX_GROUPS
    totals = np.zeros((groups.max() + 1, 1 + 3 * rows.shape[1]))
    np.add.at(totals, groups, _moments(rows) * weights[:, None])
    draws = rng.standard_exponential((_DRAWS, len(totals))) @ totals
    return np.asarray(draws * effective_size(np.bincount(cluster, weights).astype(float)) / weights.sum())


def _imagined_moments(rng: np.random.Generator, level_count: int, raters: int) -> tuple[Floats, Floats]:
    """Draws of two rows on which all agree, and of one for each judge on which they do not."""
    grid = np.linspace(0, level_count - 1, min(level_count, _IMAGINED_LEVELS))
    rows = np.array(list(product(grid, repeat=raters)))
    gap = np.ptp(rows, axis=1)
    same = gap == 0

    def draw(chosen: Floats, shares: Floats, count: int) -> Floats:
        shapes = count * shares / shares.sum()
        return np.asarray(rng.standard_gamma(shapes, (_DRAWS, len(shapes))) @ _moments(chosen))

    # Near misses are likelier than gross ones; a steeper fall missed judges with rare gross errors.
    return draw(rows[same], np.ones(len(grid)), 2), draw(rows[~same], gap[~same] ** -0.5, raters - 1)
