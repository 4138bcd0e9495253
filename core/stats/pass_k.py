"""pass^k: the chance that k trials of a task all pass (Yao et al. 2024, "tau-bench")."""

from collections.abc import Iterable, Sequence
from math import comb

from core.stats.arrays import PASS_FAIL
from core.stats.intervals import Estimate, mean_estimate


def pass_k(tasks: Iterable[Sequence[bool]], k: int) -> Estimate:
    """pass^k, estimated from each task's trials, passed or not.

    Tasks with fewer than `k` trials are left out.
    """
    if k < 1:
        raise ValueError("k is at least 1.")
    chances = [comb(sum(map(bool, trials)), k) / comb(len(trials), k) for trials in tasks if len(trials) >= k]
    return mean_estimate(chances, bounds=PASS_FAIL)
