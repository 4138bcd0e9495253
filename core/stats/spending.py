"""Alpha spending over a series of tests (Lan and DeMets, 1983, with Bonferroni's bound)."""

import math

from core.stats.intervals import ALPHA

# With these, the second to the twentieth test together spend no more than the first.
_SECOND, _FALL = 0.016, 1.15


def alpha_for(test: int) -> float:
    """The two-sided level for the first, second or later test of a series.

    Only a gain passes, so the chance that any of the first twenty passes by luck is under `ALPHA`.
    """
    return ALPHA if test <= 1 else _SECOND / math.pow(test - 1, _FALL)
