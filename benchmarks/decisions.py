"""How often the deciding code gives a false verdict, and how often it finds a true gain.

    python benchmarks/decisions.py [--json] [--seed S] [--simulations N] [--only NAME]

Each scenario is simulated twice: with nothing to find, and with a true gain. Beside Vetloop's rule stands
the simplest rival, on the same data. docs/reference/benchmarks.md has the results.

- In the scenario with several wordings, a useless change helps some tasks and hurts others, in every wording.
- A judge of kappa 0.5 lies between the lower bound of 0.4, which trust rules out, and the bar of 0.6.
- The rollout with a fooled judge has an even split and up to 20,000 runs.
- The live effect withholds a tenth, and is measured every 2,000 runs. A false verdict is one at any time, and
  power is measured at the end.
"""

import argparse
import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.scenarios import Verdicts, effects, judges, trials
from core.stats.intervals import wilson

Simulation = Callable[[np.random.Generator], Verdicts]


@dataclass(frozen=True)
class Scenario:
    nothing: Simulation
    gain: Simulation
    true_gain: str


def _varying(
    simulate: Callable[..., Verdicts], name: str, values: tuple[float, float], words: str, **fixed: Any
) -> Scenario:
    nothing, gain = (partial(simulate, **{name: value}, **fixed) for value in values)
    return Scenario(nothing, gain, words)


SCENARIOS = {
    "clustered_cases": _varying(trials.clustered_cases, "gain", (0, 0.4), "40 points"),
    "retries": _varying(trials.retries, "gain", (0, 0.1), "10 points"),
    "many_candidates": _varying(trials.many_candidates, "gain", (0, 0.17), "17 points"),
    "one_run_a_case": _varying(trials.one_trial, "gain", (0, 0.17), "17 points", repeats=1),
    "five_runs_a_case": _varying(trials.one_trial, "gain", (0, 0.17), "17 points", repeats=trials.REPEATS),
    "trust_on_10_tasks": _varying(judges.repeated_tasks, "kappa", (0.4, 0.85), "kappa 0.85", tasks=10),
    "trust_on_30_tasks": _varying(judges.repeated_tasks, "kappa", (0.4, 0.85), "kappa 0.85", tasks=30),
    "weekly_audits": _varying(judges.weekly_audits, "kappa", (0.4, 0.75), "kappa 0.75"),
    "weekly_audits_near_the_bar": _varying(judges.weekly_audits, "kappa", (0.5, 0.7), "kappa 0.7"),
    "fooled_judge": Scenario(
        partial(judges.judged_rollout, success=0.65, false_passes=0.4),
        partial(judges.judged_rollout, success=0.8, false_passes=0.15),
        "10 points",
    ),
    "million_run_effect": _varying(effects.million_runs, "gain", (0, 0.02), "2 points"),
}


def measure(name: str, seed: int, simulations: int) -> dict[str, Any]:
    scenario, rng = SCENARIOS[name], np.random.default_rng([seed, list(SCENARIOS).index(name)])
    false, found = (
        np.sum([simulate(rng) for _ in range(simulations)], axis=0).tolist()
        for simulate in (scenario.nothing, scenario.gain)
    )
    return {
        "false_verdicts": false[0] / simulations,
        "false_verdicts_interval": wilson(false[0], simulations).interval,
        "power": found[0] / simulations,
        "true_gain": scenario.true_gain,
        "rival": {"false_verdicts": false[1] / simulations, "power": found[1] / simulations},
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--simulations", type=int, default=400)
    parser.add_argument("--only", choices=SCENARIOS, action="append")
    given = parser.parse_args()
    names = given.only or list(SCENARIOS)
    with ProcessPoolExecutor() as pool:
        measured = pool.map(partial(measure, seed=given.seed, simulations=given.simulations), names)
        results = dict(zip(names, measured, strict=True))
    sound = all(map(trials.sound_trial_passes, range(1, trials.TRIES + 1)))
    if given.json:
        about = {"seed": given.seed, "simulations": given.simulations, "sound_trial_passes": sound}
        print(json.dumps(about | {"scenarios": results}, indent=2))
        return
    print(f"{'':28}{'False':>7}{'Power':>7}   {'Rival: false':>12}{'Power':>7}   True gain")
    for name, one in results.items():
        ours, rival = (f"{side['false_verdicts']:7.1%}{side['power']:7.1%}" for side in (one, one["rival"]))
        print(f"{name:28}{ours}{rival:>22}   {one['true_gain']}")
    print(f"A trial that fixes 15 of 60 cases and breaks 1 passes, as any of a set's first 20: {sound}")


if __name__ == "__main__":
    main()
