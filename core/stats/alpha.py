"""Agreement among several raters (Krippendorff 2011, "Computing Krippendorff's Alpha-Reliability")."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from core.stats.arrays import finite
from core.stats.correlation import midranks


def krippendorff_alpha(
    units: Iterable[Sequence[float | None]], metric: Literal["ordinal", "interval"]
) -> float | None:
    """Alpha from each run's ratings, in any order; a missing rating is None or simply left out.

    None when no run has two ratings, or all ratings are the same.
    """
    present = ([rating for rating in unit if rating is not None] for unit in units)
    pairable = [unit for unit in present if len(unit) > 1]
    values = finite([rating for unit in pairable for rating in unit])
    n = len(values)
    if not n or np.ptp(values) == 0:
        return None
    sizes = np.array([len(unit) for unit in pairable])
    unit_of = np.repeat(np.arange(len(sizes)), sizes)

    # The ordinal distance of two values is the interval distance of their midranks.
    points = midranks(values, np.ones(n)) if metric == "ordinal" else values
    means = np.bincount(unit_of, points) / sizes
    # These sum the distances of all ordered pairs, in each unit and in the whole.
    within = 2 * sizes * np.bincount(unit_of, (points - means[unit_of]) ** 2)
    overall = 2 * n**2 * points.var()
    return float(1 - (n - 1) * (within / (sizes - 1)).sum() / overall)
