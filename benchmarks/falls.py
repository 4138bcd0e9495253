"""How often a fall is raised among equal versions, and whether a real one is found and stays open.

python -m benchmarks.falls [--projects N] [--seed S]
"""

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from core.base.settings import Settings
from core.base.workspace import Access, Workspace
from core.intake.ingest import ingest
from core.policies.falls.reviewing import review_falls
from core.policies.falls.store import Fall, all_falls
from core.runs.model import Run
from core.runs.records import Record
from db.columns import now

_DAYS_A_VERSION, _RUNS_A_DAY, _RECURRING_TASKS = 4, 50, 80
_RIVAL_FALL = 0.1
# The pass rate of each version in turn.
STORIES = {
    "equal": [0.75] * 5,
    "fall": [0.8, 0.8, 0.6, 0.6, 0.6],
    "fall and recovery": [0.8, 0.8, 0.6, 0.8, 0.8],
}


def simulate(rates: Sequence[float], seed: int) -> Iterator[list[Run]]:
    """Each day's runs. With an odd seed the same tasks recur, some harder than others, and so are paired."""
    chance, days = random.Random(seed), len(rates) * _DAYS_A_VERSION
    for day in range(days):
        version, runs = day // _DAYS_A_VERSION, []
        for number in range(day * _RUNS_A_DAY, (day + 1) * _RUNS_A_DAY):
            task = chance.randrange(_RECURRING_TASKS) if seed % 2 else number
            passed = chance.random() < rates[version] + (0.15 if task % 2 else -0.15)
            at = now() - timedelta(days=days - day)
            fields = {"id": f"r-{number}", "task": f"Task {task}", "task_id": str(task), "outcome": passed}
            runs.append(Run.model_validate(fields | {"version": f"v{version + 1}", "started_at": at}))
        yield runs


def falls_in(access: Access, rates: Sequence[float], seed: int) -> list[Fall]:
    """Review the falls after each simulated day, and return all that were ever raised."""
    for runs in simulate(rates, seed):
        with access.write() as ctx:
            ingest(ctx, [Record("simulated", run) for run in runs], "import")
        review_falls(access)
    with access.read() as ctx:
        return all_falls(ctx)


def rival_alarms(rates: Sequence[float], seed: int) -> list[bool]:
    """For each day, whether the newest version's rate so far is 10 points below that of the one before."""
    outcomes: dict[str | None, list[bool]] = {}
    alarms = []
    for runs in simulate(rates, seed):
        outcomes.setdefault(runs[0].version, []).extend(bool(run.outcome) for run in runs)
        means = [*map(fmean, outcomes.values())][-2:]
        alarms.append(means[0] - means[-1] >= _RIVAL_FALL)
    return alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--projects", type=int, default=100, help="Equal ones; each other story gets a fifth."
    )
    parser.add_argument("--seed", type=int, default=0)
    asked, results = parser.parse_args(), {}
    for name, rates in STORIES.items():
        seeds = range(asked.seed, asked.seed + asked.projects // (1 if name == "equal" else 5))
        with TemporaryDirectory() as home, closing(Workspace(Settings(home=Path(home)))) as workspace:
            found = [falls_in(workspace.access(f"p-{seed}", "benchmark"), rates, seed) for seed in seeds]
        rival = [rival_alarms(rates, seed) for seed in seeds]
        results[name] = {
            "projects": len(found),
            "raised": sum(map(bool, found)),
            "raised twice": sum(len(falls) > 1 for falls in found),
            "open at the end": sum(any(fall.ending is None for fall in falls) for falls in found),
            "rival raised": sum(map(any, rival)),
            "rival open at the end": sum(alarms[-1] for alarms in rival),
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
