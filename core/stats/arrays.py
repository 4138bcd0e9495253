"""Checked arrays from the plain sequences that callers hold."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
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


def connected(rows: Iterable[Sequence[Hashable | None]]) -> list[int]:
    """A cluster's number for each row. Rows that have a label in common, in one column, are one cluster."""
    from scipy.cluster.hierarchy import DisjointSet

    labelled, clusters = list(rows), DisjointSet()
    for place, labels in enumerate(labelled):
        clusters.add(place)
        for column, label in enumerate(labels):
            if label is not None:
                clusters.add((column, label))
                clusters.merge(place, (column, label))
    return [*map(int, codes([clusters[place] for place in range(len(labelled))]))]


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
