"""The closest good and bad past runs. Only their tool names and outcomes leave here, never their text."""

from dataclasses import dataclass
from itertools import chain, zip_longest

from sqlmodel import col, select

from core.audits.source import choose_series
from core.base.postponing import BRIEF_WAIT_S
from core.base.workspace import Access, Context
from core.guidance.case_standing import case_confidence, known_cases
from core.guidance.deadline import Deadline
from core.guidance.ranking import weight_of
from core.guidance.situation import Situation
from core.runs.bodies import load_runs
from core.runs.exclusions import excluded
from core.runs.model import Run
from core.runs.tree import TOOL_NAME, is_agent_call, nodes
from core.scoring.scales import primary_dimension
from core.scoring.series import values_in
from db.columns import now
from db.tables.runs import RunRow

# Of the latest runs of the task type, the latest that are the caller's own.
_LOOKED_AT, _COMPARED = 2000, 100
_MOST_TOOLS = 30


@dataclass(frozen=True)
class ServedCase:
    tools: list[str]
    outcome: float  # From 0 to 1.
    confidence: float


@dataclass(frozen=True)
class Past:
    run_key: int
    task: str
    outcome: float
    passed: bool
    confidence: float


def past_cases(access: Access, situation: Situation, deadline: Deadline) -> dict[int, ServedCase]:
    """The cases to give, by run key, or `UnavailableError` if they would keep the caller waiting."""
    with access.read(wait_s=BRIEF_WAIT_S) as ctx:
        past = recent_outcomes(ctx, situation)
    return deadline.wait_for("Comparing them", lambda: closest_cases(situation, past)) if past else {}


def recent_outcomes(ctx: Context, situation: Situation) -> list[Past]:
    """The recent scored runs that could be given as past cases, newest first.

    A run without a score that can be trusted is neither good nor bad.
    """
    task, days = situation.task, situation.policy.settings.past_case_days
    dimension = primary_dimension(ctx)
    series = choose_series(ctx, dimension.name)
    if series is None:
        return []
    latest = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.counted())
    if task.task_type:
        latest = latest.where(RunRow.task_type == task.task_type)
    window = latest.order_by(col(RunRow.started_at).desc()).limit(_LOOKED_AT)
    own = select(RunRow.key, RunRow.task, RunRow.started_at).where(
        col(RunRow.key).in_(window),
        RunRow.tenant == task.tenant,
        RunRow.task_type == task.task_type,
        RunRow.tool_calls > 0,
        ~excluded(ctx),
    )
    runs = ctx.session.exec(own.order_by(col(RunRow.started_at).desc()).limit(_COMPARED)).all()
    keys = [key for key, _, _ in runs]
    values, known, scale = values_in(ctx, series, keys), known_cases(ctx, keys), dimension.scale
    return [
        Past(key, text, scale.share(values[key]), scale.passes(values[key]), confidence)
        for key, text, at in runs
        if key in values and (confidence := case_confidence(known.get(key), now() - at, days))
    ]


def closest_cases(situation: Situation, past: list[Past]) -> dict[int, ServedCase]:
    """The cases to give, by run key: good and bad alternately, the closest and surest of each first."""
    similarity, task, settings = situation.similarity, situation.task, situation.policy.settings
    values = similarity.between(task.task, [one.task for one in past])
    ranked = sorted(zip(values, past, strict=True), key=lambda pair: -pair[0] * weight_of(pair[1].confidence))
    close = [one for value, one in ranked if value >= settings.similarity_threshold]
    good, bad = ([one for one in close if one.passed == side] for side in (True, False))
    chosen = [one for one in chain(*zip_longest(good, bad)) if one][: settings.past_cases]
    if not chosen:
        return {}
    with similarity.access.read(wait_s=BRIEF_WAIT_S) as ctx:
        runs = load_runs(ctx, [one.run_key for one in chosen])
    return {
        one.run_key: ServedCase(tools, one.outcome, round(one.confidence, 2))
        for one in chosen
        if (tools := _tools(runs[one.run_key]))
    }


def _tools(run: Run) -> list[str]:
    names = (node.step.name for node in nodes(run) if is_agent_call(node.step))
    return [name for name in names if TOOL_NAME.fullmatch(name)][:_MOST_TOOLS]
