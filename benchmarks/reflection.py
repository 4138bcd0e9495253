"""The order agent with reflection on and off, under injected tool faults. The model is simulated.

After a visible error, the script repeats its call half of the time, and otherwise turns to the replica. It
takes an empty result for zero unless a check objects. Retries deal with transient faults in both arms.
"""

import argparse
import json
import random
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

from scipy.stats import binomtest

from vetloop_sdk import Guidance, Offline
from vetloop_sdk.examples.orders import (
    Faults,
    Shop,
    SimulatedClock,
    SimulatedModel,
    generate_questions,
    simulated_agent,
)

# With this, and no silent slips, every failure comes from an injected fault.
ADVICE = "Read the metric's definition before counting valid orders."
FAULT_KINDS = ("none", "transient", "unavailable", "empty")


@dataclass(frozen=True)
class Figures:
    success: float
    interval: tuple[float, float]
    model_calls: float


def run_all(fault: str, rate: float, tasks: int, seed: int, *, reflect: bool) -> Offline:
    faults = Faults(**{kind: rate if kind == fault else 0.0 for kind in FAULT_KINDS[1:]})
    version = f"{fault}-reflection-{'on' if reflect else 'off'}"
    backend = Offline(Guidance(version=version, settings={"exploration": 0}, text=ADVICE))
    shop, clock = Shop.generate(seed), SimulatedClock(datetime.now(UTC))
    for number, question in enumerate(generate_questions(shop, tasks, seed)):
        # Seeded by task, so that both arms meet the same first fault.
        task_seed = seed * tasks + number
        model = SimulatedModel(clock, random.Random(task_seed), wrong_scope=0)
        agent = replace(
            simulated_agent(shop, backend, clock, task_seed, faults), model=model, reflect=reflect
        )
        agent.run(question.task, grade=question.grade)
    return backend


def figures(backend: Offline) -> Figures:
    runs = backend.runs
    right = sum(run["outcome"] == 1 for run in runs)
    low, high = binomtest(right, len(runs)).proportion_ci(method="wilson")
    calls = fmean(sum(step["kind"] == "llm" for step in run["steps"]) for run in runs)
    return Figures(right / len(runs), (float(low), float(high)), calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--rate", type=float, default=0.3, help="the chance of a fault on a call of run_sql")
    parser.add_argument("--runs", type=Path, help="write the runs here as JSON Lines, for `vetloop import`")
    arguments = parser.parse_args()
    if arguments.tasks < 1:
        parser.error("it takes one task or more")

    results = {
        (fault, arm): run_all(fault, arguments.rate, arguments.tasks, arguments.seed, reflect=arm == "on")
        for fault in FAULT_KINDS
        for arm in ("on", "off")
    }
    if arguments.runs:
        arguments.runs.write_bytes(b"".join(backend.json_lines() for backend in results.values()))
    table = {key: figures(backend) for key, backend in results.items()}
    if arguments.json:
        print(json.dumps({f: {arm: asdict(table[f, arm]) for arm in ("on", "off")} for f in FAULT_KINDS}))
        return
    for (fault, arm), row in table.items():
        print(
            f"{fault:12} reflection {arm:3}  right {row.success:.1%} "
            f"(95% interval {row.interval[0]:.1%} to {row.interval[1]:.1%}); "
            f"model calls {row.model_calls:.2f}"
        )


if __name__ == "__main__":
    main()
