"""Greedy, beam and Monte Carlo tree search on generated Game of 24 puzzles, under one evaluation budget.

The value function is a heuristic: exact for one number, the nearest that one operation gets for two, and how
many divide 24 for three. Greedy search cannot use more than one path's evaluations, nor beam search more than
its width allows. Import the file from --runs to see the runs as decision graphs.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from scipy.stats import binomtest

from vetloop_sdk import Guidance, Offline
from vetloop_sdk.examples.game24 import DEFAULT_BUDGET, PLANNERS, Puzzle, generate_puzzles, solver

# With less, a beam could run out before its first finished path, and would search a second time.
LEAST_BUDGET = 75


def solve_all(planner: str, puzzles: list[Puzzle], budget: int) -> Offline:
    backend = Offline(Guidance(version=f"{planner}-{budget}", settings={"exploration": 0}))
    agent = solver(backend, PLANNERS[planner], budget)
    for puzzle in puzzles:
        agent.run(puzzle.task, grade=puzzle.grade)
    return backend


def evaluations(backend: Offline) -> list[int]:
    """The number of evaluations in each run. Each evaluation of a search is one recorded candidate."""
    return [
        sum(len(step.get("candidates", ())) for step in run["steps"] if step["name"].startswith("combine"))
        for run in backend.runs
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print only the share solved by each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--puzzles", type=int, default=100)
    parser.add_argument("--budget", type=int, default=DEFAULT_BUDGET, help="evaluations for each puzzle")
    parser.add_argument("--runs", type=Path, help="write the runs here as JSON Lines, for `vetloop import`")
    arguments = parser.parse_args()
    if arguments.budget < LEAST_BUDGET or arguments.puzzles < 1:
        parser.error(f"it takes one puzzle or more, and a budget of {LEAST_BUDGET} or more")

    puzzles = generate_puzzles(arguments.puzzles, arguments.seed)
    results = {planner: solve_all(planner, puzzles, arguments.budget) for planner in PLANNERS}
    if arguments.runs:
        arguments.runs.write_bytes(b"".join(backend.json_lines() for backend in results.values()))
    solved = {planner: sum(run["outcome"] == 1 for run in each.runs) for planner, each in results.items()}
    if arguments.json:
        print(json.dumps({planner: count / len(puzzles) for planner, count in solved.items()}))
        return
    for planner, count in solved.items():
        low, high = binomtest(count, len(puzzles)).proportion_ci(method="wilson")
        used = evaluations(results[planner])
        print(
            f"{planner:7} solved {count} of {len(puzzles)} (95% interval {low:.0%} to {high:.0%}); "
            f"evaluations: mean {fmean(used):.0f}, most {max(used)}"
        )


if __name__ == "__main__":
    main()
