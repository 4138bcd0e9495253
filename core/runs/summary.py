"""The figures that stand in a run's row, so that lists and metrics never open its body."""

from typing import Any

from core.base.text import as_text, opening
from core.runs.features import TaskFeatures
from core.runs.model import Run, Step
from core.runs.tree import all_steps

_COPIED = ("task_id", "tenant", "user", "conversation_id", "version", "model", "origin")
_TASK_OPENING = 200


def is_agent_call(step: Step) -> bool:
    """A simulated user may call tools too, and those say nothing about the agent."""
    return step.kind == "tool" and step.role != "user"


def summarise(run: Run, rules: TaskFeatures) -> dict[str, Any]:
    traits = rules.by_rules(run.task, run.task_type, run.features)
    steps = list(all_steps(run.steps))
    calls = [step for step in steps if is_agent_call(step)]
    parents = {step.parent_id for step in steps}
    leaves = [step for step in steps if not step.steps and not (step.id and step.id in parents)]
    return {name: getattr(run, name) for name in _COPIED} | {
        "id": run.id,
        "task": opening(run.task, _TASK_OPENING),
        "task_type": traits.task_type,
        "features": traits.features,
        "duration_s": run.duration_s,
        "cost_usd": run.cost_usd,
        "crashed": bool(run.error),
        "answer_length": len(as_text(run.output)),
        "step_count": len(steps),
        "slowest_step_s": max((step.duration_s for step in leaves if step.duration_s), default=None),
        "tool_calls": len(calls),
        "tool_errors": sum(bool(call.error) for call in calls),
        "reflections": sum(step.kind == "reflection" for step in steps),
        "recoveries": _recoveries(run, steps),
    }


def _recoveries(run: Run, steps: list[Step]) -> int:
    """Reflections after which the next tool call worked, in a run that did not crash."""
    recovered = waiting = 0
    for step in steps:
        if step.kind == "reflection":
            waiting += 1
        elif is_agent_call(step):
            recovered += 0 if step.error else waiting
            waiting = 0
    return 0 if run.error else recovered
