"""What is measured of a set of runs besides their score, and why a figure may be unknown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from core.base import figures
from core.policies.columns import Runs, clusters_of
from core.policies.pairing import Reading, estimate
from core.policies.samples import Metric
from core.scoring.scales import Scale
from core.stats.arrays import PASS_FAIL, Floats
from core.stats.intervals import Estimate, mean_estimate
from core.stats.pass_k import pass_k

_MOST_TRIALS = 8


@dataclass(frozen=True)
class Measured:
    estimate: Estimate
    why_unknown: str = ""
    # For a cost: how many of the runs had theirs worked out from list prices.
    from_list_prices: int = 0

    @classmethod
    def unknown(cls, why: str) -> "Measured":
        return cls(Estimate.unknown(), why)


@dataclass(frozen=True)
class Effort:
    """Something that a run spends, where less is better."""

    name: str
    title: str
    read: Reading
    show: Callable[[float | None], str]
    missing: str
    # What it means when every run reports zero.
    all_zero: str

    def of(self, runs: Runs) -> Measured:
        mean = estimate(runs, self.read, None)
        if not mean.value:
            return Measured.unknown(self.all_zero if mean.n else self.missing)
        listed = int(runs.cost_is_estimate.sum()) if self is COST else 0
        return Measured(replace(mean, low=mean.low and max(mean.low, 0)), from_list_prices=listed)


def _logged_steps(runs: Runs) -> Floats:
    return np.where(runs.step_count, runs.step_count, np.nan)


def _steps(value: float | None) -> str:
    return figures.UNKNOWN if value is None else f"{value:,.1f}"


_NO_STEPS = "No run logs its steps."
STEPS = Effort("steps", "Steps", _logged_steps, _steps, _NO_STEPS, _NO_STEPS)
LATENCY = Effort(
    "latency_s",
    "Latency",
    attrgetter("duration_s"),
    figures.seconds,
    "No run reports its duration.",
    "Every run reports a duration of 0, which looks like a missing clock.",
)
COST = Effort(
    "cost_usd",
    "Cost",
    attrgetter("cost_usd"),
    figures.dollars,
    "No run reports a cost.",
    "Every run reports a cost of 0, which looks like a missing price and not like a saving.",
)
EFFORTS = (STEPS, LATENCY, COST)


def success_rate(runs: Runs, metric: Metric) -> Measured:
    """The share of scored runs that reach the pass mark."""
    rate = estimate(runs.scored(), lambda scored: metric.scale.passing(scored.score).astype(float), PASS_FAIL)
    if rate.n:
        return Measured(rate)
    unscored = f"No {metric.unit} was scored by {metric.series}."
    return Measured.unknown(unscored if metric.series else metric.caveat)


def tool_accuracy(runs: Runs) -> Measured:
    """The share of the agent's tool calls that did not fail."""
    return _share(runs, runs.tool_calls - runs.tool_errors, runs.tool_calls, "No run logs a tool call.")


def recovery_rate(runs: Runs) -> Measured:
    return _share(runs, runs.recoveries, runs.reflections, "No run logs a reflection on a problem.")


def reliability(runs: Runs, scale: Scale) -> list[Estimate]:
    """pass^1, pass^2 and so on, as far as at least half of the tasks have that many scored trials."""
    trials = runs[(runs.task != 0) & ~np.isnan(runs.score)]
    _, task, sizes = np.unique(trials.task, return_inverse=True, return_counts=True)
    most = min(np.sort(sizes)[len(sizes) // 2], _MOST_TRIALS) if len(sizes) else 0
    if most < 2:
        return []
    passes = np.bincount(task, scale.passing(trials.score)).astype(int)
    counts = sorted(zip(passes.tolist(), sizes.tolist(), strict=True))
    tasks = [[True] * passed + [False] * (size - passed) for passed, size in counts]
    return [pass_k(tasks, k) for k in range(1, most + 1)]


def _share(runs: Runs, hits: Floats, tries: Floats, missing: str) -> Measured:
    """The share of tries that were hits.

    The tries of one run are not independent, so each run is one value, weighted by its tries.
    """
    tried = tries > 0
    if not tried.any():
        return Measured.unknown(missing)
    clusters, weights = clusters_of(runs.cluster[tried]), tries[tried]
    rate = mean_estimate(hits[tried] / weights, bounds=PASS_FAIL, clusters=clusters, weights=weights)
    return Measured(replace(rate, n=int(weights.sum())))
