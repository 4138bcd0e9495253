"""A failing tool: one that fails often, or far more often than it did."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from core.base.text import opening
from core.monitoring.diagnosis.differences import FEWEST_RUNS, Measure
from core.monitoring.diagnosis.model import Figure, Finding, Link
from core.monitoring.diagnosis.window import Seen, Window
from core.runs.summary import WORKED

_LATEST_RUNS, _LATELY = 100, timedelta(weeks=1)
_TOO_OFTEN, _LEAST_RISE = 0.2, 0.1
_MOST_FINDINGS = 3
_REMEDIES = {
    "arguments": (
        "Most of its errors are about invalid arguments.",
        "Improve its description, or tell the agent how to call it.",
    ),
    "permission": (
        "Most of its errors are about missing permissions.",
        "Check its credentials, or take it off the allowed tools.",
    ),
    "unavailable": (
        "Most of its errors say that it is missing or switched off.",
        "Bring it back, or lower its weight until then.",
    ),
    "transient": (
        "Most of its errors are transient, such as timeouts or overload.",
        "Check the service behind it. If this was an outage, mark it as an incident.",
    ),
}
_OTHERWISE = "Its errors fit no known kind.", "Read its errors. If its code is at fault, try vetloop improve."


@dataclass(frozen=True)
class FailingTool:
    name: str
    commonest_error: str
    figures: list[Figure]
    worsened: bool


def find_failing_tools(window: Window) -> list[FailingTool]:
    """The tools that fail often, or far more often than they did, the worst first."""
    users: defaultdict[str, list[Seen]] = defaultdict(list)
    for run in window.runs:
        for name in run.tool_use:
            users[name].append(run)
    found = [_failing(name, runs, window, len(users)) for name, runs in users.items()]
    return sorted(filter(None, found), key=lambda tool: -(tool.figures[0].estimate.low or 0))[:_MOST_FINDINGS]


def failing_tools(tools: list[FailingTool]) -> Iterator[Finding]:
    for tool in tools:
        detail, next_step = _REMEDIES.get(tool.commonest_error, _OTHERWISE)
        state = "has begun to fail" if tool.worsened else "fails often"
        yield Finding(
            kind="failing tool",
            tone="bad" if tool.worsened else "warn",
            headline=f"The tool {opening(tool.name, 60)} {state}",
            detail=detail,
            figures=tool.figures,
            next_step=next_step,
            link=Link(
                label="See its errors", page="trajectories", view={"tool": tool.name, "signal": "error"}
            ),
        )


def _failing(name: str, runs: list[Seen], window: Window, comparisons: int) -> FailingTool | None:
    late = [run for run in runs[-_LATEST_RUNS:] if window.runs[-1].at - run.at < _LATELY]
    early = runs[: len(runs) - len(late)]
    # Each run counts once, so that one loop of retries is not a trend.
    failures = Measure(lambda run: 1 - run.tool_use[name].get(WORKED, 0) / sum(run.tool_use[name].values()))
    if len(late) < FEWEST_RUNS or failures.mean(late) < _LEAST_RISE:
        return None
    rate, worsened = (
        failures.estimate(late),
        failures.rose(early, late, least=_LEAST_RISE, comparisons=comparisons),
    )
    if not worsened and (rate.low or 0) <= _TOO_OFTEN:
        return None
    errors = sum((Counter(run.tool_use[name]) for run in late), Counter[str]())
    del errors[WORKED]
    figures = [Figure.of("Recent calls that failed", rate, of=window.unit)]
    if len(early) >= FEWEST_RUNS:
        figures.append(Figure.of("Before that", failures.estimate(early), of=window.unit))
    return FailingTool(name, errors.most_common(1)[0][0], figures, worsened)
