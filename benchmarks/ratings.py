"""Simulated ratings through the real guardrail: how often it errs, beside a plain test at every look.

python benchmarks/ratings.py [--seed S] [--rollouts N]

Each rollout has one stage and, unless its scenario says otherwise, an even split.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist, median
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from core.policies.rollouts.decision import ERROR_BUDGET, check_ratings
from core.policies.rollouts.evidence import rated_after
from core.policies.rollouts.plan import LEAST_RUNS
from core.stats.arrays import Floats
from core.stats.contrast import Traffic
from core.stats.sequence import LEAST_UNITS

RUNS = 10_000
_PLAIN_TEST = NormalDist().inv_cdf(1 - ERROR_BUDGET["ratings"])


@dataclass(frozen=True)
class Scenario:
    """Each pair is of the baseline and the new version."""

    happy: tuple[float, float] = (0.75, 0.75)
    rating: tuple[float, float] = (0.1, 0.1)  # The share of runs that are rated.
    share: float = 0.5
    users: int | None = None  # Otherwise each run has a user of its own.
    thumbs_up: bool = True
    # The mean delay of a good and of a bad rating, in runs. Ratings are then taken in order of arrival.
    delays: tuple[float, float] = (0, 0)


SCENARIOS = {
    "equal": Scenario(),
    "equal, 10% of traffic": Scenario(share=0.1),
    "equal, 300 users who rate alike": Scenario(users=300),
    "equal, bad ratings come later": Scenario(delays=(50, 1500)),
    "equal, rated twice as often": Scenario(rating=(0.1, 0.2)),
    "equal, thumbs-down only": Scenario(thumbs_up=False),
    "75% to 60%": Scenario((0.75, 0.6)),
    "75% to 40%": Scenario((0.75, 0.4)),
    "75% to 40%, thumbs-down only": Scenario((0.75, 0.4), thumbs_up=False),
}


class Alarms(NamedTuple):
    """For each rollout that a rule ended, how many ratings it had by then."""

    guardrail: list[int]
    plain_test: list[int]


def ratings_of(scenario: Scenario, rng: np.random.Generator) -> tuple[Floats, Traffic]:
    users = scenario.users or RUNS
    user, mood = np.arange(RUNS), rng.random(RUNS)
    if scenario.users:
        activity = rng.lognormal(0, 1, users)
        user = rng.choice(users, RUNS, p=activity / activity.sum())
        mood = np.where(rng.random(RUNS) < 0.6, rng.random(users)[user], mood)
    in_b = (rng.random(users) < scenario.share)[user]
    good = mood < np.where(in_b, *scenario.happy[::-1])
    rated = (rng.random(RUNS) < np.where(in_b, *scenario.rating[::-1])) & (scenario.thumbs_up | ~good)
    arrival = np.arange(RUNS) + rated * rng.exponential(1, RUNS) * np.where(good, *scenario.delays)
    order = np.argsort(arrival, kind="stable")
    return np.where(rated, good, np.nan)[order], Traffic(in_b, user, np.zeros(RUNS, np.int64)).only(order)


def guardrail(rating: Floats, traffic: Traffic) -> int | None:
    """After how many ratings the guardrail is breached, if it is looked at after each."""
    ends = (np.flatnonzero(~np.isnan(rating)) + 1).tolist()
    for count, rated in enumerate(rated_after(ends, rating, traffic), 1):
        ripe = min(rated.complaints.runs_a, rated.complaints.runs_b) >= LEAST_RUNS
        if check_ratings(rated, ripe).standing == "breached":
            return count
    return None


def plain_test(rating: Floats, traffic: Traffic, *, thumbs_up: bool) -> int | None:
    """The same for a one-sided z-test of two shares, at the guardrail's level and least runs."""
    rated = ~np.isnan(rating)
    tried, sides = rated | (not thumbs_up), (~traffic.in_b, traffic.in_b)
    n_a, n_b = ((tried & side).cumsum().clip(1) for side in sides)
    bad_a, bad_b = (((rating == 0) & side).cumsum() for side in sides)
    pooled = (bad_a + bad_b) / (n_a + n_b)
    error = np.sqrt(pooled * (1 - pooled) * (1 / n_a + 1 / n_b))
    ripe = (np.minimum(*(side.cumsum() for side in sides)) >= LEAST_RUNS) & (
        np.minimum(n_a, n_b) >= LEAST_UNITS
    )
    alarms = np.flatnonzero((ripe & (bad_b / n_b - bad_a / n_a > _PLAIN_TEST * error))[rated])
    return int(alarms[0]) + 1 if len(alarms) else None


def measure(scenario: Scenario, rollouts: int, seed: int) -> Alarms:
    found = Alarms([], [])
    for number in range(rollouts):
        world = ratings_of(scenario, np.random.default_rng([seed, number]))
        ends = guardrail(*world), plain_test(*world, thumbs_up=scenario.thumbs_up)
        for alarms, end in zip(found, ends, strict=True):
            alarms += [end] if end else []
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rollouts", type=int, default=1000, help="for each scenario")
    options = parser.parse_args()
    print(f"{'Rolled back (median ratings)':36}{'Guardrail':18}Plain test")
    for name, scenario in SCENARIOS.items():
        cells = (
            f"{len(ends) / options.rollouts:.1%}" + (f" ({median(ends):,.0f})" if ends else "")
            for ends in measure(scenario, options.rollouts, options.seed)
        )
        print(f"{name:36}" + "".join(f"{cell:18}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
