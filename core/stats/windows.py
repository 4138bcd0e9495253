"""Sliding-window means with pointwise bands (see `intervals`): for charts, never for decisions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from core.stats.arrays import Bounds, Numbers, finite
from core.stats.intervals import Estimate, mean_estimate


@dataclass(frozen=True)
class Window:
    last: int  # index of the window's last value
    mean: Estimate


def sliding_means(
    values: Numbers,
    size: int = 50,
    *,
    bounds: Bounds | None = None,
    clusters: Sequence[Hashable] | None = None,
    max_points: int = 200,
) -> list[Window]:
    """Evenly spaced full windows, ending with the latest. Fewer than `size` values make one window."""
    if size < 1:
        raise ValueError("A window holds at least one value.")
    array = finite(values)
    if not len(array):
        return []
    size = min(size, len(array))
    spare = len(array) - size
    starts = np.linspace(spare, 0, min(spare + 1, max_points)).round().astype(int)[::-1]
    parts = (slice(start, start + size) for start in starts.tolist())
    return [
        Window(part.stop - 1, mean_estimate(array[part], bounds=bounds, clusters=clusters and clusters[part]))
        for part in parts
    ]
