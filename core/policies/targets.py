"""What a project wants of its agent, overall and for single task types."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from core.base.errors import ConflictError
from core.base.sections import Section
from core.base.workspace import Context
from core.policies.model import Share
from core.stats.intervals import Estimate

TargetStatus = Literal["met", "missed", "unclear"]
Limit = Annotated[float, Field(gt=0, allow_inf_nan=False)]

# These targets are floors, and the others are ceilings.
RATES = ("success", "tool_accuracy", "recovery")


class Goals(BaseModel, frozen=True, extra="forbid"):
    success: Share | None = None
    steps: Limit | None = None
    tool_accuracy: Share | None = None
    recovery: Share | None = None
    latency_s: Limit | None = None
    cost_usd: Limit | None = None


class Targets(Section):
    section = "targets"

    overall: Goals = Goals()
    task_types: dict[str, Goals] = {}

    def own(self, task_type: str | None) -> Goals:
        """The targets that are set for this task type itself, or else the overall ones for None."""
        return self.overall if task_type is None else self.task_types.get(task_type, Goals())

    def target(self, name: str, task_type: str | None = None) -> float | None:
        """The target for one figure: the task type's own, else the overall one."""
        own: float | None = getattr(self.task_types.get(task_type or "", Goals()), name)
        return getattr(self.overall, name) if own is None else own


def set_targets(
    ctx: Context, task_type: str | None, goals: Mapping[str, float | None], *, seen: Goals | None = None
) -> Targets:
    """Change these targets of one task type, or the overall ones. None removes a target.

    It is refused if one of them is no longer as it was `seen`.
    """
    current = Targets.load(ctx)
    for name in goals if seen else ():
        if (stored := getattr(current.own(task_type), name)) != getattr(seen, name):
            shown = "none" if stored is None else f"{stored * 100:g}%" if name in RATES else f"{stored:g}"
            raise ConflictError(
                f"Someone has just changed the target for {name.replace('_', ' ')} to {shown}. "
                "Save again to replace it with yours.",
                code="stale",
            )
    if task_type is None:
        return Targets.change(ctx, overall=dict(current.overall) | dict(goals))
    others: dict[str, Any] = dict(current.task_types)
    own = dict(others.pop(task_type, {})) | dict(goals)
    wanted = any(value is not None for value in own.values())
    return Targets.change(ctx, task_types=others | ({task_type: own} if wanted else {}))


def standing(name: str, found: Estimate, target: float | None) -> TargetStatus | None:
    """How an estimate stands against its target.

    It is met or missed only when the whole interval is on one side of the target.
    """
    if target is None or found.value is None:
        return None
    ends = found.interval or (found.value, found.value)
    good = {end >= target if name in RATES else end <= target for end in ends}
    if len(good) > 1 or found.n < 2:
        return "unclear"
    return "met" if True in good else "missed"
