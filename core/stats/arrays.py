"""Checked arrays from the plain sequences that callers hold."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Whole: TypeAlias = NDArray[np.int64]
Numbers: TypeAlias = Sequence[float] | Floats
Clusters: TypeAlias = Sequence[Hashable] | None
Bounds: TypeAlias = tuple[float, float]

PASS_FAIL: Bounds = (0.0, 1.0)


def finite(values: Numbers) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError("Values must be finite numbers: leave missing scores out.")
    return array


def weights_for(n: int, weights: Numbers | None) -> Floats:
    """Sampling weights (1 / chance), rescaled to a mean of one."""
    if weights is None:
        return np.ones(n)
    array = finite(weights)
    if len(array) != n or (array <= 0).any():
        raise ValueError("Each value needs one weight above zero.")
    return array / array.mean() if n else array


def columns(*values: Numbers, weights: Numbers | None = None) -> list[Floats]:
    """Equally long columns, followed by their weights."""
    arrays = [finite(column) for column in values]
    if len({len(array) for array in arrays}) > 1:
        raise ValueError("Paired values must be equally many.")
    return [*arrays, weights_for(len(arrays[0]), weights)]


def codes(labels: Sequence[Hashable]) -> NDArray[np.intp]:
    """Number labels from zero, in order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=np.intp)


def linked(count: int, items: Whole, ties: Whole) -> Whole:
    """A number for each of `count` items, the same for those that a chain of non-zero ties joins."""
    items, ties = items[ties != 0], ties[ties != 0]
    _, first, tie = np.unique(ties, return_index=True, return_inverse=True)
    others = items[first][tie]
    if (items == others).all():
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(items)), (items, others)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def connected(rows: Iterable[Sequence[Hashable | None]]) -> list[int]:
    """A cluster's number for each row. Rows that have a label in common, in one column, are one cluster."""
    labelled = list(rows)
    places, ties = [], []
    for place, labels in enumerate(labelled):
        for column, label in enumerate(labels):
            if label is not None:
                places.append(place)
                ties.append((column, label))
    clusters = linked(len(labelled), np.array(places, np.int64), codes(ties) + 1)
    return [*map(int, codes(clusters.tolist()))]


def covering(bounds: Bounds, *values: Floats) -> Bounds:
    """The scale's ends, stretched over stray values: a scale can be edited after scores exist."""
    everything = np.concatenate([bounds, *values])
    low, high = float(everything.min()), float(everything.max())
    if low == high:
        raise ValueError("A scale needs two different ends.")
    return low, high


def effective_size(weights: Floats) -> float:
    """How many equally weighted values these are worth (Kish 1965, Survey Sampling)."""
    return float(weights.sum() ** 2 / (weights**2).sum())
