"""Rising cost: the latest quarter of the runs against the earliest half."""

from collections.abc import Iterator

from core.base.figures import dollars
from core.monitoring.diagnosis.differences import FEWEST_RUNS, Measure
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.monitoring.diagnosis.window import Window

_LEAST_RISE = 0.2
_COST = Measure(lambda run: run.cost_usd or 0, None)
_STEPS = Measure(lambda run: run.steps, None)


def rising_cost(window: Window) -> Iterator[Finding]:
    # A cost of 0 is a missing price, and a price that appears is no rise.
    priced = [run for run in window.runs if run.cost_usd]
    if len(priced) < 4 * FEWEST_RUNS:
        return
    early, late = priced[: len(priced) // 2], priced[-(len(priced) // 4) :]
    before = _COST.mean(early)
    if not _COST.rose(early, late, least=_LEAST_RISE * before):
        return
    steps, unit = (_STEPS.mean(early), _STEPS.mean(late)), window.unit
    longer = steps[1] > steps[0] * (1 + _LEAST_RISE / 2)
    yield Finding(
        kind="rising cost",
        headline=f"A {unit} costs {_COST.mean(late) / before - 1:.0%} more than it did",
        detail=f"{unit.title()}s went from {steps[0]:,.1f} to {steps[1]:,.1f} steps on average."
        if longer
        else f"{unit.title()}s take no more steps than before, so the steps cost more.",
        figures=[
            Figure.of(f"Until {early[-1].at:%b %d}", _COST.estimate(early), dollars, unit),
            Figure.of(f"Since {late[0].at:%b %d}", _COST.estimate(late), dollars, unit),
        ],
        next_step=f"Look for retries and loops in long {unit}s."
        if longer
        else "Check whether the model, its price, the prompt or the amount of guidance grew.",
        link=Link(label="Compare versions", page="versions"),
    )
