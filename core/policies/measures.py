"""What is measured of a set of runs besides their score, and why a figure may be unknown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from core.base import figures
from core.policies.pairing import SCORE, Reading, by_task, clusters, estimate, values
from core.policies.samples import Attempt, Yardstick
from core.scoring.scales import Scale
from core.stats.arrays import PASS_FAIL
from core.stats.intervals import Estimate, mean_estimate
from core.stats.pass_k import pass_k

_MOST_TRIALS = 8


@dataclass(frozen=True)
class Measured:
    estimate: Estimate
    why_unknown: str = ""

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

    def of(self, runs: Sequence[Attempt]) -> Measured:
        found = values(runs, self.read)
        if not any(found):
            return Measured.unknown(self.all_zero if found else self.missing)
        mean = estimate(runs, self.read, None)
        return Measured(replace(mean, low=mean.low and max(mean.low, 0)))


def _steps(value: float | None) -> str:
    return figures.UNKNOWN if value is None else f"{value:,.1f}"


_NO_STEPS = "No run logs its steps."
STEPS = Effort("steps", "Steps", lambda run: run.step_count or None, _steps, _NO_STEPS, _NO_STEPS)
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


def success_rate(runs: Sequence[Attempt], yardstick: Yardstick) -> Measured:
    """The share of scored runs that reach the pass mark."""
    mark = yardstick.scale.pass_mark
    rate = estimate(runs, lambda run: None if run.score is None else float(run.score >= mark), PASS_FAIL)
    if rate.n:
        return Measured(rate)
    return Measured.unknown(
        f"No run was scored by {yardstick.series}." if yardstick.series else yardstick.caveat
    )


def tool_accuracy(runs: Sequence[Attempt]) -> Measured:
    """The share of the agent's tool calls that did not fail."""
    calling = [run for run in runs if run.tool_calls]
    counts = [(run.tool_calls - run.tool_errors, run.tool_calls) for run in calling]
    return _share(calling, counts) if calling else Measured.unknown("No run logs a tool call.")


def recovery_rate(runs: Sequence[Attempt]) -> Measured:
    reflecting = [run for run in runs if run.reflections]
    counts = [(run.recoveries, run.reflections) for run in reflecting]
    return (
        _share(reflecting, counts)
        if reflecting
        else Measured.unknown("No run logs a reflection on a problem.")
    )


def reliability(runs: Sequence[Attempt], scale: Scale) -> list[Estimate]:
    """pass^1, pass^2 and so on, as far as at least half of the tasks have that many scored trials."""
    tasks = [[*map(scale.passes, values(trials, SCORE))] for trials in by_task(runs).values()]
    sizes = sorted(len(trials) for trials in tasks if trials)
    most = min(sizes[len(sizes) // 2], _MOST_TRIALS) if sizes else 0
    return [pass_k(tasks, k) for k in range(1, most + 1)] if most > 1 else []


def _share(runs: Sequence[Attempt], counts: list[tuple[int, int]]) -> Measured:
    """From each run's (hits, tries). The tries of one run are not independent."""
    tries = [total for _, total in counts]
    shares = [hits / total for hits, total in counts]
    rate = mean_estimate(shares, bounds=PASS_FAIL, clusters=clusters(runs), weights=tries)
    return Measured(replace(rate, n=sum(tries)))
