"""Alpha spending over a series of tests (Lan and DeMets, 1983, with Bonferroni's bound)."""

from core.stats.intervals import ALPHA

# Seven fixed cases pass as the second test, and fifteen fixed with one broken pass as any.
_SECOND, _LEAST = 0.016, 0.00055


def alpha_for(test: int) -> float:
    """The two-sided level for the first, second or later test of a series.

    Only a gain passes, so the chance that any of the first twenty passes by luck is about 4%.
    """
    return ALPHA if test <= 1 else max(_SECOND / (test - 1) ** 2, _LEAST)
