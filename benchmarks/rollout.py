"""Simulated rollouts through the real decision code: how often it errs, and how soon it catches a fall.

python benchmarks/rollout.py [--json] [--seed S] [--rollouts N] [--more N]

Every default guardrail is on. There are four task types, and an analysis every 10 runs. The window rule has
an even split. An equal version is watched to the end, so that a false rollback has every chance.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from core.policies.rollouts.decision import Action, decide
from core.policies.rollouts.evidence import Evidence, Observed, evidence_after
from core.policies.rollouts.plan import LEAST_RUNS, Plan
from core.stats.arrays import PASS_FAIL, Floats
from core.stats.contrast import Traffic

RUNS_A_SIDE, ANALYSE_EVERY, WINDOW = 2000, 10, 50
# Each task type's share of runs, and how far it is from the overall pass rate of 70%.
TASK_TYPES = {"lookup": (0.4, 0.05), "report": (0.3, 0.0), "refund": (0.2, -0.05), "rare": (0.1, -0.1)}
EVEN = Plan(shares=(0.5,))
_CRASHES = 0.02
_FIRST_STRETCH = 1200


@dataclass(frozen=True)
class Scenario:
    """The conditions of a simulated rollout.

    `change` is added to the new version's pass rate: one figure, or one for each task type.
    """

    change: float | tuple[float, ...] = 0
    users: int | None = None  # Otherwise each run has a user of its own.
    plan: Plan = EVEN
    drift: float = 0  # Both versions' pass rate moves this far during the rollout.
    crashes: float = _CRASHES
    slower: float = 1

    @property
    def equal(self) -> bool:
        return (self.change, self.crashes, self.slower) == (0, _CRASHES, 1)


MAIN = {
    "equal": Scenario(),
    "equal, correlated": Scenario(users=200),
    "70% to 60%": Scenario(-0.1),
    "70% to 60%, default plan": Scenario(-0.1, plan=Plan()),
}
MORE = {
    "equal, staged, correlated, drifting": Scenario(users=1000, plan=Plan(), drift=-0.2),
    "70% to 60%, correlated": Scenario(-0.1, users=200),
    "70% to 80%, staged": Scenario(0.1, plan=Plan()),
    "a gain that hides a loss": Scenario((0.15, 0.15, -0.25, 0.15)),
    "half of the runs crash": Scenario(crashes=0.5),
    "60% slower": Scenario(slower=1.6),
}


class World:
    """Traffic, with what each run would give under either version."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        size = round(RUNS_A_SIDE / scenario.plan.shares[0] * 1.3)
        users = scenario.users or size
        self.user, ease, pace = np.arange(size), np.zeros(size), np.ones(size)
        if scenario.users:
            # A few users send most runs, and each has a pass rate and a pace of their own.
            activity = rng.lognormal(0, 1, users)
            self.user = rng.choice(users, size, p=activity / activity.sum())
            ease, pace = (rng.beta(2.1, 0.9, users) - 0.7)[self.user], rng.lognormal(0, 0.4, users)[self.user]
        self.place = rng.random(users)[self.user]
        shares, offsets = np.array([*TASK_TYPES.values()]).T
        kind = rng.choice(len(shares), size, p=shares)
        self.task_type, self.scenario = np.array([*TASK_TYPES], object)[kind], scenario
        drift = scenario.drift * np.minimum(np.arange(size) / (2 * RUNS_A_SIDE), 1)
        margin = 0.7 + offsets[kind] + ease + drift - rng.random(size)
        change = np.broadcast_to(scenario.change, len(shares))[kind]
        luck, seconds, cost = (
            rng.random(size) / pace,
            pace * rng.lognormal(1, 0.7, size),
            pace * rng.lognormal(-5, 1, size),
        )
        self.a = np.array([margin > 0, luck < _CRASHES, seconds, cost])
        self.b = np.array([margin + change > 0, luck < scenario.crashes, seconds * scenario.slower, cost])

    def analyses(self, starts: list[int]) -> Iterator[tuple[int, Evidence]]:
        """The evidence every few runs of the present stage. `starts` holds each stage's first run."""
        shares, stage = np.array(self.scenario.plan.shares), len(starts) - 1
        stages = np.searchsorted(starts, np.arange(len(self.user)), "right") - 1
        traffic = Traffic(self.place < shares[stages], self.user, stages)
        values, last = np.where(traffic.in_b, self.b, self.a), len(starts) == len(shares)
        limit = int(np.searchsorted(traffic.in_b.cumsum(), RUNS_A_SIDE, "right"))
        # In two stretches, where it is likely to end early.
        middle = limit if self.scenario.equal and last else min(starts[-1] + _FIRST_STRETCH, limit)
        for start, stop in ((starts[-1], middle), (middle, limit)):
            if ends := range(start + ANALYSE_EVERY, stop + 1, ANALYSE_EVERY):
                score, crashed, seconds, cost = values[:, :stop]
                seen = Observed(
                    traffic.only(slice(stop)), score, crashed, seconds, cost, self.task_type[:stop]
                )
                evidence = evidence_after(ends, seen, PASS_FAIL, stage=stage, last_stage=last)
                yield from zip(ends, evidence, strict=True)


class Runs(NamedTuple):
    """How long a rollout lasted: in runs of the new version, and in runs of both."""

    new: int
    all: int


def roll_out(world: World) -> tuple[Action, Runs | None]:
    """Simulate a rollout, and return how it ended and when, unless it was still waiting."""
    starts, plan, equal = [0], world.scenario.plan, world.scenario.equal
    while True:
        for end, evidence in world.analyses(starts):
            action = decide(evidence, plan).action
            if action == "widen":
                starts.append(end)
                break
            # An equal version is watched to the end even so, which gives a false rollback every chance.
            if action == "roll back" or (action == "promote" and not equal):
                return action, Runs(evidence.score.runs_b, end)
        else:
            return "wait", None


def window_rule(world: World) -> Runs | None:
    """When the plain rule rolls back at an even split: once the last window is 10% below the baseline's."""
    in_b = world.place < 0.5
    a, b = (_windows(scores[:RUNS_A_SIDE]) for scores in (world.a[0, ~in_b], world.b[0, in_b]))
    ends = np.arange(LEAST_RUNS, min(len(a), len(b)) + WINDOW, ANALYSE_EVERY // 2)
    lower = ends[b[ends - WINDOW] < 0.9 * a[ends - WINDOW]]
    return Runs(int(lower[0]), 2 * int(lower[0])) if len(lower) else None


def _windows(scores: Floats) -> Floats:
    return np.convolve(scores, np.ones(WINDOW) / WINDOW, "valid")


class Ended(NamedTuple):
    """The share of rollouts that ended in one way, and their median runs: of the new version, and of both."""

    share: float
    median_runs: float | None = None
    median_all_runs: float | None = None

    def __str__(self) -> str:
        return f"{self.share:.1%}" + (
            f" ({self.median_runs:,.0f} of {self.median_all_runs:,.0f})" if self.median_runs else ""
        )


class Result(NamedTuple):
    rolled_back: Ended
    promoted: Ended
    by_window_rule: Ended


def simulate(scenario: Scenario, seed: int, number: int) -> tuple[Runs | None, ...]:
    """For each field of a `Result`, the runs after which this rollout ended so."""
    world = World(scenario, np.random.default_rng([seed, number]))
    action, runs = roll_out(world)
    return runs if action == "roll back" else None, runs if action == "promote" else None, window_rule(world)


def measure(scenario: Scenario, rollouts: int, seed: int, each: Callable[..., Iterator[Any]] = map) -> Result:
    simulated = each(partial(simulate, scenario, seed), range(rollouts))
    endings = ([*filter(None, runs)] for runs in zip(*simulated, strict=True))
    return Result(*(Ended(len(runs) / rollouts, *map(median, zip(*runs, strict=True))) for runs in endings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rollouts", type=int, default=1000, help="for each of the four main scenarios")
    parser.add_argument("--more", type=int, default=0, metavar="N", help="also N of each further scenario")
    options = parser.parse_args()
    sizes = dict.fromkeys(MAIN, options.rollouts) | dict.fromkeys(MORE if options.more else (), options.more)
    with ProcessPoolExecutor() as pool:
        each, scenarios = partial(pool.map, chunksize=10), MAIN | MORE
        results = {name: measure(scenarios[name], size, options.seed, each) for name, size in sizes.items()}
    if options.json:
        equal, correlated, fall, staged = (results[name].rolled_back for name in MAIN)
        false = max(equal.share, correlated.share)
        even = {"false_rollbacks": false, "caught": fall.share, "median_runs": fall.median_runs}
        default = {
            "caught": staged.share,
            "median_runs": staged.median_runs,
            "median_all_runs": staged.median_all_runs,
        }
        print(json.dumps(even | {"median_all_runs": fall.median_all_runs, "default_plan": default}))
        return
    print(f"{'Share (median new runs of all)':38}{'Rolled back':24}{'Promoted':24}Window rule rolls back")
    for name, result in results.items():
        print(f"{name:38}" + "".join(f"{ended!s:24}" for ended in result))


if __name__ == "__main__":
    main()
