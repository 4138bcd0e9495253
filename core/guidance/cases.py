"""The closest good and bad past runs. Only their tool names and outcomes leave here, never their text."""

import re
from dataclasses import dataclass
from itertools import chain, zip_longest

from sqlmodel import col, select

from core.audits.source import choose_series
from core.base.workspace import Context
from core.guidance.matching import Task
from core.guidance.situation import Situation
from core.runs.bodies import load_runs
from core.runs.model import Run
from core.runs.tree import is_agent_call, nodes
from core.scoring.scales import primary_dimension
from core.scoring.series import values_in
from db.tables.runs import RunRow

# Of the latest runs of the task type, the latest that are the caller's own.
_LOOKED_AT, _COMPARED = 2000, 100
_MOST_TOOLS = 30
# Models make up tool names, so anything that could be a sentence is not passed on.
_TOOL_NAME = re.compile(r"[\w.:/-]{1,64}")


@dataclass(frozen=True)
class Case:
    tools: list[str]
    outcome: float  # From 0 to 1.


@dataclass(frozen=True)
class Past:
    run_key: int
    task: str
    outcome: float
    passed: bool


def recent_outcomes(ctx: Context, task: Task) -> list[Past]:
    """Newest first. A run without a score that can be trusted is neither good nor bad."""
    dimension = primary_dimension(ctx)
    series = choose_series(ctx, dimension.name)
    if series is None:
        return []
    latest = select(RunRow.key).where(RunRow.project_key == ctx.project_key)
    if task.task_type:
        latest = latest.where(RunRow.task_type == task.task_type)
    window = latest.order_by(col(RunRow.started_at).desc()).limit(_LOOKED_AT)
    own = select(RunRow.key, RunRow.task).where(
        col(RunRow.key).in_(window),
        RunRow.tenant == task.tenant,
        RunRow.task_type == task.task_type,
        RunRow.tool_calls > 0,
    )
    tasks = dict(ctx.session.exec(own.order_by(col(RunRow.started_at).desc()).limit(_COMPARED)).all())
    values, scale = values_in(ctx, series, tasks), dimension.scale
    span = scale.high - scale.low or 1
    return [
        Past(key, text, min(max((values[key] - scale.low) / span, 0), 1), scale.passes(values[key]))
        for key, text in tasks.items()
        if key in values
    ]


def closest_cases(situation: Situation, past: list[Past]) -> list[Case]:
    """Good and bad by turns, the closest of each first."""
    similarity, task, settings = situation.similarity, situation.task, situation.policy.settings
    values = similarity.between(task.task, [one.task for one in past])
    ranked = sorted(zip(values, past, strict=True), key=lambda pair: -pair[0])
    close = [one for value, one in ranked if value >= settings.similarity_threshold]
    good, bad = ([one for one in close if one.passed == side] for side in (True, False))
    chosen = [one for one in chain(*zip_longest(good, bad)) if one][: settings.past_cases]
    if not chosen:
        return []
    with similarity.access.read() as ctx:
        runs = load_runs(ctx, [one.run_key for one in chosen])
    return [Case(tools, one.outcome) for one in chosen if (tools := _tools(runs[one.run_key]))]


def _tools(run: Run) -> list[str]:
    names = (node.step.name for node in nodes(run) if is_agent_call(node.step))
    return [name for name in names if _TOOL_NAME.fullmatch(name)][:_MOST_TOOLS]
