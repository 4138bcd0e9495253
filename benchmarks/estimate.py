"""How often the corrected rate's interval holds the all-human mean, and how wide it is, on public labels.

DATA holds devai/scores.csv and llm-rubric/scores.csv. The textbook interval is a normal one, with no power
tuning and no finite-population correction.
"""

import argparse
import csv
import json
import math
import random
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from core.stats.arrays import Bounds
from core.stats.corrected import Label, corrected_rate
from core.stats.intervals import Z
from core.stats.sampling import Drawn, draw_stratified, draw_uniform

DATA_SETS = {"devai": ("success", (0.0, 1.0)), "llm-rubric": ("overall", (1.0, 4.0))}
SIZES = (20, 30, 50, 100, 200)
DESIGNS = ("uniform", "stratified", "oversampled")
OVERSAMPLING = 3.0


@dataclass(frozen=True)
class Population:
    name: str
    human: list[float]
    judge: list[float]
    bounds: Bounds


@dataclass(frozen=True)
class Performance:
    coverage: float
    width: float


@dataclass(frozen=True)
class Row:
    data: str
    design: str
    labels: int
    corrected: Performance
    textbook: Performance
    humans_alone: Performance


def load(folder: Path, name: str) -> Population:
    dimension, bounds = DATA_SETS[name]
    with (folder / name / "scores.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["dimension"] == dimension]
    human, judge = (
        {row["run_id"]: float(row["value"]) for row in rows if row["source"] == source}
        for source in ("human", "judge")
    )
    runs = sorted(human.keys() & judge.keys())
    return Population(name, [human[run] for run in runs], [judge[run] for run in runs], bounds)


def draw(population: Population, design: str, size: int, seed: int) -> list[Drawn[int]]:
    """A sample of the runs, drawn by the named design.

    Strata are the judge's scores; `oversampled` favours all but its highest.
    """
    runs = range(len(population.judge))
    if design == "uniform":
        return draw_uniform(runs, size, seed=seed)
    doubtful = sorted(set(population.judge))[:-1] if design == "oversampled" else []
    factors = dict.fromkeys(doubtful, OVERSAMPLING)
    return draw_stratified(runs, population.judge, size, seed=seed, oversample=factors)


def textbook_interval(labels: Sequence[Label], judge_mean: float) -> tuple[float, float]:
    """Plain prediction-powered inference: the judge's mean plus its mean error, with a normal interval."""
    errors = np.array([label.human - label.judge for label in labels if label.judge is not None])
    weights = np.array([1 / label.chance for label in labels])
    correction = float(np.average(errors, weights=weights))
    variance = ((weights * (errors - correction)) ** 2).sum() / weights.sum() ** 2
    margin = Z * math.sqrt(variance * len(labels) / (len(labels) - 1))
    return judge_mean + correction - margin, judge_mean + correction + margin


def measure(population: Population, design: str, size: int, draws: int, seed: int) -> Row:
    rng = random.Random(f"{seed} {population.name} {design} {size}")
    truth, judge_mean = fmean(population.human), fmean(population.judge)
    intervals = []
    for _ in range(draws):
        drawn = draw(population, design, size, rng.getrandbits(64))
        labels = [Label(population.human[run.item], population.judge[run.item], run.chance) for run in drawn]
        rate = corrected_rate(labels, population.judge, bounds=population.bounds)
        textbook = textbook_interval(labels, judge_mean)
        intervals.append((rate.corrected.interval, textbook, rate.humans_alone.interval))
    methods = (
        Performance(float(((low <= truth) & (truth <= high)).mean()), float((high - low).mean()))
        for low, high in np.array(intervals).transpose(1, 2, 0)
    )
    return Row(population.name, design, size, *methods)


def table(rows: Sequence[Row]) -> str:
    lines = ["| Data | Draw | Labels | Corrected | Textbook | Humans alone |", "|---|---|---|---|---|---|"]
    for row in rows:
        methods = row.corrected, row.textbook, row.humans_alone
        figures = " | ".join(f"{method.coverage:.1%}, {method.width:.3f}" for method in methods)
        lines.append(f"| {row.data} | {row.design} | {row.labels} | {figures} |")
    return "\n".join(["Each cell: coverage, mean width.", "", *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("data", type=Path, nargs="?", default=beside, help="holds devai/ and llm-rubric/")
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if args.draws < 1:
        parser.error("--draws must be at least 1")
    try:
        populations = [load(args.data, name) for name in DATA_SETS]
    except OSError as error:
        parser.error(f"cannot read {error.filename}: {error.strerror}")
    rows = [
        measure(population, design, size, args.draws, args.seed)
        for population in populations
        for design in DESIGNS
        for size in SIZES
    ]
    report = {"seed": args.seed, "draws": args.draws, "results": [asdict(row) for row in rows]}
    print(json.dumps(report) if args.json else table(rows))


if __name__ == "__main__":
    main()
