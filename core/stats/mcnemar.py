"""The exact test of McNemar (1947) for paired passes, with the interval of Bonett and Price (2012)."""

import math

from core.stats.intervals import ALPHA, Z


def mcnemar_p_value(gained: int, lost: int) -> float:
    from scipy.special import bdtr

    return 1.0 if gained == lost else min(1.0, 2 * float(bdtr(min(gained, lost), gained + lost, 0.5)))


def mcnemar_interval(gained: int, lost: int, pairs: int) -> tuple[float, float]:
    """An interval for the change in pass rate, which excludes zero just when the exact test does."""
    from scipy.special import betaincinv

    if lost > gained:
        low, high = mcnemar_interval(lost, gained, pairs)
        return -high, -low
    up, down = (gained + 1) / (pairs + 2), (lost + 1) / (pairs + 2)
    margin = Z * math.sqrt((up + down - (up - down) ** 2) / (pairs + 2))
    low, high = up - down - margin, up - down + margin
    if (low > 0) != (mcnemar_p_value(gained, lost) < ALPHA):
        # Near the threshold the two can differ. Clopper and Pearson's bound is the exact test's own.
        low = (2 * float(betaincinv(gained, lost + 1, ALPHA / 2)) - 1) * (gained + lost) / pairs
    return max(low, -1.0), min(high, 1.0)
