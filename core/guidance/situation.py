"""What one call works from: its task, its version, its conversation so far, and the project's embedder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.base.history import last_decision
from core.base.workspace import Context, Workspace
from core.guidance import arms
from core.guidance.assignment import Assignment, assign
from core.guidance.lasting import Earlier, earlier_of
from core.guidance.matching import Entry, Task
from core.guidance.served import Served, served_by
from core.guidance.similarity import Similarity
from core.policies import versions
from core.policies.model import Policy
from core.policies.rollouts import store as rollouts
from core.runs.features import TaskFeatures

_NO_POLICY, _FIRST_CALL = Policy(), Earlier()


@dataclass(frozen=True)
class Situation:
    task: Task  # Redacted, as stored runs are.
    served: Served | None
    similarity: Similarity
    assignment: Assignment
    live: Served | None = None
    earlier: Earlier = _FIRST_CALL
    lasting: Sequence[Entry] = ()  # From earlier turns, and fit for this call.

    @property
    def withheld_share(self) -> float:
        """A conversation stays on its side of each draw, even if a rollback changes the share."""
        drawn_under = self.earlier.withheld_share
        return self.policy.settings.withheld_share if drawn_under is None else drawn_under

    @property
    def policy(self) -> Policy:
        return self.served.version.policy if self.served else _NO_POLICY

    @property
    def version(self) -> str | None:
        return self.served.version.label if self.served else None


@dataclass(frozen=True)
class Live:
    """All that guidance needs of a project which only a decision changes."""

    as_of: tuple[int, int | None]
    served: Served | None
    similarity: Similarity
    rollout: rollouts.Rollout | None
    features: TaskFeatures


def situation_of(
    ctx: Context, task: Task, stated: Mapping[str, Any] | None = None, live: Live | None = None
) -> Situation:
    """`stated` has the features that the caller sent itself, without those derived from the task's text."""
    live = live or live_of(ctx)
    served, assignment = live.served, Assignment()
    if task.trial is not None or task.arm:
        served = arms.served_in_trial(ctx, task)
        earlier = earlier_of(ctx, task)
    else:
        earlier = earlier_of(ctx, task)
        live_key = served.version.key if served else None
        assignment = assign(ctx, task, live_key, live.rollout, earlier.assignment)
        if assignment.version_key and assignment.version_key != live_key:
            served = served_by(ctx, assignment.version_key)
    text = live.similarity.redactor.text(task.task)
    redacted = task if text == task.task else Task(**task.model_dump() | {"task": text})
    lasting = earlier.entries(served, task, stated or {}) if served else []
    return Situation(redacted, served, live.similarity, assignment, live.served, earlier, lasting)


def live_of(ctx: Context) -> Live:
    """The project as it stands, from a cache.

    Every decision commits with a history row, so while there is no new row, nothing here has changed.
    """
    known = ctx.workspace.service(_by_project)
    as_of = ctx.project_key, last_decision(ctx)
    live = known.get(ctx.access.project)
    if live is None or live.as_of != as_of:
        key = versions.live_key(ctx)
        live = known[ctx.access.project] = Live(
            as_of,
            served_by(ctx, key) if key else None,
            Similarity.of(ctx),
            rollouts.running(ctx),
            TaskFeatures.load(ctx),
        )
    return live


def _by_project(_workspace: Workspace) -> dict[str, Live]:
    return {}
