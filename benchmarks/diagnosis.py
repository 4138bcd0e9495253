"""How often the diagnosis raises a finding on a steady agent, and how often it names a real fault.

python benchmarks/diagnosis.py [--projects N] [--seed S]

The planted faults are scores that swing between 55% and 85%, a fall from 75% to 60%, a topic that passes 35%
of the time, a cost that rises by half, and a tool that fails 30% of its calls. Bursty users send five runs at
a time.
"""

import argparse
import json
import random
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from core.base.settings import Settings
from core.base.workspace import Access, Workspace
from core.intake.ingest import ingest
from core.monitoring.diagnosing import diagnosis
from core.runs.model import Run
from core.runs.records import Record
from db.columns import now

DAYS = 14
_TOPICS = ("refund", "invoice", "delivery", "voucher", "address", "warranty", "退款", "发票")


@dataclass(frozen=True)
class Conditions:
    """One run's circumstances. A fault changes them."""

    day: int
    topic: str
    version: str
    chance: float = 0.75
    tool_failures: float = 0.04
    cost: float = 0.01
    tools: tuple[str, ...] = ("search", "lookup")
    error: str = "Timed out"


Fault = Callable[[Conditions], Conditions]

FAULTS: dict[str, Fault] = {
    "unstable": lambda run: replace(run, chance=0.85 if run.day % 2 else 0.55),
    "fall": lambda run: replace(run, chance=0.6) if run.version == "v2" else run,
    "uneven": lambda run: replace(run, chance=0.35) if run.topic == "退款" else run,
    "rising cost": lambda run: replace(run, cost=0.015) if run.day >= DAYS - 4 else run,
    "failing tool": lambda run: replace(run, tool_failures=0.3) if run.day >= DAYS - 2 else run,
}


def simulate(seed: int, fault: Fault = replace, *, runs: int = 1400, burst: int = 1) -> list[dict[str, Any]]:
    """Simulated runs over two weeks, under two labels.

    A user sends `burst` runs in a row, which tend to end alike.
    """
    chance, start, made = random.Random(seed), now() - timedelta(days=DAYS + 1), []
    start = start.replace(hour=0, minute=0, second=0, microsecond=0)
    for number in range(runs):
        if number % burst == 0:
            topic, luck, task_type = chance.choice(_TOPICS), chance.random(), chance.choice(["ask", "act"])
        day = number * DAYS // runs
        run = fault(Conditions(day, topic, "v1" if day < DAYS / 2 else "v2"))
        errors = [run.error if chance.random() < run.tool_failures else None for _ in run.tools]
        made.append(
            {
                "id": f"r-{number}",
                "task": f"Help with my {topic}, order {number}",
                "task_type": task_type,
                "user": f"u-{number // burst}",
                "version": run.version,
                "started_at": start + timedelta(days=DAYS * number / runs),
                "cost_usd": run.cost * chance.lognormvariate(0, 0.6),
                "outcome": (luck if chance.random() < 0.8 else chance.random()) < run.chance,
                "steps": [
                    {"kind": "tool", "name": n, "error": e} for n, e in zip(run.tools, errors, strict=True)
                ],
            }
        )
    return made


def kinds_found(access: Access, runs: list[dict[str, Any]]) -> set[str]:
    """Import the runs, and return the kinds of finding that their diagnosis raises.

    Any suggested adjustment counts as the kind "adjustment".
    """
    with access.write() as ctx:
        ingest(ctx, [Record("simulated", Run(**run)) for run in runs], "import")
    found = diagnosis(access)
    return {finding.kind for finding in found.findings} | {"adjustment" for _ in found.suggested}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=100, help="Steady ones; each fault gets a fifth.")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    seeds = random.Random(asked.seed)

    def findings(times: int, fault: Fault = replace, burst: int = 1) -> dict[str, int]:
        counts = Counter(projects=times, any=0)
        with TemporaryDirectory() as home, closing(Workspace(Settings(home=Path(home)))) as workspace:
            for number in range(times):
                runs = simulate(seeds.getrandbits(32), fault, burst=burst)
                kinds = kinds_found(workspace.access(f"p-{number}", "benchmark"), runs)
                counts.update([*kinds, "any"] if kinds else [])
        return counts

    results = {"steady": findings(asked.projects), "steady, in bursts": findings(asked.projects, burst=5)}
    print(
        json.dumps(results | {name: findings(asked.projects // 5, fault) for name, fault in FAULTS.items()})
    )


if __name__ == "__main__":
    main()
