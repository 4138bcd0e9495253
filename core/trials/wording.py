"""A trial's figures in words, the same on pages and in the terminal."""

import shlex
from collections.abc import Callable

from core.base.figures import UNKNOWN, dollars, number, seconds, with_interval
from core.base.text import counted
from core.trials.model import ArmFigures, Result, Trial

PART_HEADER = ["Part", "Cases", "Baseline", "Candidate", "Gain", "Fixed", "Broke"]
COST_HEADER = ["For each run", "Baseline", "Candidate", "Change"]
COST_UNITS: dict[str, Callable[[float | None], str]] = {"steps": number, "latency": seconds, "cost": dollars}


def points(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value * 100:+z.1f}".removesuffix(".0")


def gain_in_words(gain: float | None, within: tuple[float, float] | None) -> str:
    """A gain as text, such as "+12 points (95% interval +4 to +20)"."""
    if gain is None:
        return UNKNOWN
    return f"{points(gain)} points" + (f" (95% interval {points_range(within)})" if within else "")


def points_range(within: tuple[float, float] | None) -> str:
    return f"{points(within[0])} to {points(within[1])}" if within else UNKNOWN


def cases_in_words(figures: ArmFigures, noun: str = "case") -> str:
    """How many cases a figure rests on, and how many tasks they are, if those are fewer."""
    fewer = figures.tasks is not None and figures.tasks < figures.pairs
    return counted(figures.pairs, noun) + f" of {counted(figures.tasks or 0, 'task')}" * fewer


def part_row(part: ArmFigures) -> list[str]:
    gain = f"{points(part.gain)} ({points_range(part.interval)})" if part.interval else points(part.gain)
    rates = with_interval(part.baseline), with_interval(part.candidate)
    return [part.name, f"{part.pairs:,}", *rates, gain, f"{part.fixed:,}", f"{part.broke:,}"]


def cost_rows(result: Result) -> list[list[str]]:
    return [
        [
            cost.name,
            COST_UNITS[name](cost.baseline.value),
            COST_UNITS[name](cost.candidate.value),
            _change(name, cost) if result.costs["steps"].pairs else "No case ran to its end in both arms",
        ]
        for name, cost in result.costs.items()
    ]


def tables(trial: Trial) -> list[list[list[str]]]:
    """A verdict's parts and costs, each a table with its header first. Without figures, there is none."""
    if (result := trial.result) is None or result.reached == 0:
        return []
    parts = map(part_row, [result.held_out, *result.parts.values()])
    return [[PART_HEADER, *parts], [COST_HEADER, *cost_rows(result)]]


def run_commands(trial: Trial, url: str, project: str) -> str:
    command = shlex.join(["vetloop-sdk", "trial", str(trial.id), "--url", url, "--project", project])
    command += " --agent my_agent:run_case" + " --check my_agent:is_right" * (trial.design.scoring == "check")
    if not trial.design.code:
        return command
    return f"""\
# In the checkout without the change:
{command} --arm baseline
# In the checkout with it:
{command} --arm candidate
"""


def python_snippet(trial: Trial, url: str, project: str) -> str:
    options = ", check=is_right" * (trial.design.scoring == "check")
    options += ', arm="baseline"' * trial.design.code
    return f"""\
from vetloop_sdk import Vetloop

trial = Vetloop({url!r}, project={project!r}).trial({trial.id})
print(trial.run(lambda case: answer(case.text){options}))  # Your own function, or an Agent.
"""


def _change(name: str, cost: ArmFigures) -> str:
    if cost.gain is None:
        return "The runs do not report it"
    if cost.interval is None:
        return _signed(name, cost.gain) if cost.gain else "None"
    low, high = (_signed(name, end) for end in cost.interval)
    clear = ", could be chance" * (cost.direction == "unclear")
    return f"{_signed(name, cost.gain)} ({low} to {high}){clear}"


def _signed(name: str, value: float) -> str:
    return ("-" if value < 0 else "+") + COST_UNITS[name](abs(value))
