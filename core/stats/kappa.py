"""Cohen's kappa with quadratic weights (Cohen 1968), which on two levels is plain kappa (Cohen 1960).

Intervals come from the Bayesian bootstrap (Rubin 1981), with a few imagined pairs spread over the whole
table, so that a short streak of perfect agreement does not pass for certainty.
"""

from itertools import product

import numpy as np

from core.stats.arrays import Floats, Numbers, columns, finite
from core.stats.intervals import ALPHA, Estimate

_DRAWS = 2000
_IMAGINED_PAIRS = 2.0
_IMAGINED_LEVELS = 5
_MAX_GROUPS = 300


def positions(scores: Floats, levels: Numbers) -> Floats:
    """Each score's rank on the scale. One between two levels, such as a median, keeps its fraction."""
    ordered = np.unique(finite(levels))
    if not len(ordered):
        raise ValueError("A scale needs levels.")
    return np.asarray(np.interp(scores, ordered, np.arange(len(ordered))))


def cohen_kappa(judge: Numbers, human: Numbers, levels: Numbers, weights: Numbers | None = None) -> Estimate:
    """Agreement beyond chance. Unknown when both sides only ever give one and the same level."""
    *scores, weight = columns(judge, human, weights=weights)
    return _contrast(scores, np.array([1.0]), levels, weight)


def kappa_difference(
    old: Numbers, new: Numbers, human: Numbers, levels: Numbers, weights: Numbers | None = None
) -> Estimate:
    """The new judge's kappa minus the old one's, on the same labelled runs."""
    *scores, weight = columns(old, new, human, weights=weights)
    return _contrast(scores, np.array([-1.0, 1.0]), levels, weight)


def _contrast(scores: list[Floats], signs: Floats, levels: Numbers, weights: Floats) -> Estimate:
    """A signed sum of the judges' kappas. The last of `scores` is the people's."""
    rows = np.column_stack([positions(column, levels) for column in scores])
    n = len(rows)
    if not n or any(np.ptp(rows[:, [judge, -1]]) == 0 for judge in range(len(signs))):
        return Estimate.unknown(n)
    value = float(_kappas(weights @ _moments(rows)) @ signs)
    draws = _kappas(_resampled_moments(rows, weights, len(set(levels)))) @ signs
    low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return Estimate(value, min(low, value), max(high, value), n)


def _moments(rows: Floats) -> Floats:
    """What kappa needs of each row: a count, the scores, their squares, and judge times human."""
    return np.column_stack([np.ones(len(rows)), rows, rows**2, rows * rows[:, -1:]])


def _kappas(totals: Floats) -> Floats:
    mean, square, cross = np.split(totals[..., 1:] / totals[..., :1], 3, axis=-1)
    squares = square[..., :-1] + square[..., -1:]
    observed = squares - 2 * cross[..., :-1]
    by_chance = squares - 2 * mean[..., :-1] * mean[..., -1:]
    return np.asarray(1 - observed / by_chance)


def _resampled_moments(rows: Floats, weights: Floats, level_count: int) -> Floats:
    rng = np.random.default_rng(0)
    # Equal rows share one draw, which is quick and makes the result independent of the rows' order.
    cells, counts = np.unique(np.column_stack([rows, weights]), axis=0, return_counts=True)
    moments = _moments(cells[:, :-1]) * cells[:, -1:]
    if len(cells) > _MAX_GROUPS:
        shuffled = rng.permutation(np.repeat(moments, counts, axis=0))
        moments = np.array([group.sum(axis=0) for group in np.array_split(shuffled, _MAX_GROUPS)])
        counts = np.ones(_MAX_GROUPS, dtype=int)
    grid = np.linspace(0, level_count - 1, min(level_count, _IMAGINED_LEVELS))
    imagined = _moments(np.array(list(product(grid, repeat=rows.shape[1]))))
    shapes = np.concatenate([counts, np.full(len(imagined), _IMAGINED_PAIRS / len(imagined))])
    return np.asarray(rng.standard_gamma(shapes, (_DRAWS, len(shapes))) @ np.vstack([moments, imagined]))
