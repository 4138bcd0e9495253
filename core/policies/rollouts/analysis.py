"""An interim analysis of a rollout, as it is stored, shown and sent."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel
from typing_extensions import TypedDict

from core.base.validation import shaped_as
from core.base.workspace import Context
from core.policies.rollouts.decision import Action, Ground, GuardrailStatus, Measure
from core.policies.rollouts.plan import Plan
from core.policies.rollouts.store import Rollout, State
from core.scoring.scales import Scale
from db.tables.rollouts import RolloutRow


class Count(BaseModel, frozen=True):
    """One side's traffic. A run is pending until its outcome has come and the waiting period is over."""

    runs: int
    scored: int
    pending: int
    units: int
    rated: int | None = None  # By customers. None unless ratings are a guardrail.


class Reading(BaseModel, frozen=True):
    """The score or one guardrail. `interval` is of B minus A, and holds at every analysis."""

    measure: Measure
    task_type: str | None
    standing: GuardrailStatus
    a: float | None
    b: float | None
    runs_a: int
    runs_b: int
    difference: float | None
    interval: tuple[float, float] | None


class Point(BaseModel, frozen=True):
    at: datetime
    runs: int
    value: float
    low: float
    high: float


class AnalysisSummary(BaseModel, frozen=True):
    """A rollout's verdict so far. A is the baseline, B the new version; `readings` begins with the score."""

    at: datetime
    action: Action
    ground: Ground
    headline: str
    finding: str
    more_runs: int | None
    warnings: list[str]
    dimension: str
    source: str | None
    a: Count
    b: Count
    excluded: int
    unassigned: int
    readings: list[Reading]
    needs_audit: bool = False  # A judge gives the score, so it is promoted only after a blind audit.
    audits: list[int] = []
    unit: str = "run"  # What every count of runs is of: runs or conversations.

    @property
    def waits_for_person(self) -> bool:
        """Whether more runs alone will not move it on, unless its plan lets it act by itself."""
        held = "flawed traffic", "audit open", "audit unclear", "too few ratings"
        return self.action != "wait" or self.ground in held


class Analysis(AnalysisSummary, frozen=True):
    """An analysis with what its charts need."""

    scale: Scale
    # The interval after each stretch of runs, and each side's sliding windows.
    sequence: list[Point]
    windows_a: list[Point]
    windows_b: list[Point]

    def evidence(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(AnalysisSummary.model_fields))


class StageReadout(TypedDict):
    share: float
    since: datetime


class RolloutReadout(TypedDict):
    """A rollout. `look` is its last analysis. Pass `stamp` back, to act only on the stage you read."""

    version: str
    baseline: str | None
    state: State
    stamp: str
    share: float
    stages: list[StageReadout]
    plan: Annotated[dict[str, Any], shaped_as(Plan)]
    ended_at: datetime | None
    ended_by: str | None
    end_reason: str | None
    look: Annotated[dict[str, Any], shaped_as(AnalysisSummary)]


def last_analysis(ctx: Context, rollout: Rollout) -> Analysis:
    return Analysis.model_validate(ctx.session.get_one(RolloutRow, rollout.key).look)


last_look = last_analysis  # Its released name.


def store_analysis(ctx: Context, rollout: Rollout, analysis: Analysis) -> None:
    ctx.session.get_one(RolloutRow, rollout.key).look = analysis.model_dump(mode="json")


def as_json(rollout: Rollout, look: Analysis) -> RolloutReadout:
    return {
        "version": rollout.label,
        "baseline": rollout.baseline,
        "state": rollout.state,
        "stamp": rollout.stamp,
        "share": rollout.share,
        "stages": [{"share": stage.share, "since": stage.at} for stage in rollout.stages],
        "plan": rollout.plan.model_dump(),
        "ended_at": rollout.ended_at,
        "ended_by": rollout.ended_by,
        "end_reason": rollout.end_reason or None,
        "look": look.evidence(),
    }
