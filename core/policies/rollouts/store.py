"""Reading rollouts, and closing one."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, cast

from sqlalchemy import ColumnElement
from sqlmodel import col, select

from core.base.errors import ConflictError, NotFoundError
from core.base.text import digest, opening
from core.base.workspace import Context, Workspace
from core.policies.decisions import overtaken
from core.policies.rollouts.plan import Plan
from db.columns import now
from db.tables.base import ProjectRow
from db.tables.policies import VersionRow
from db.tables.rollouts import RolloutRow, StageRow

Ending = Literal["promoted", "rolled back", "stopped"]
State = Literal["running", Ending]

_NO_VERSION = "no guidance"
_RUNNING = col(RolloutRow.ended_at).is_(None)


@dataclass(frozen=True)
class Stage:
    key: int
    share: float
    at: datetime


@dataclass(frozen=True)
class Rollout:
    """The release of one version to a share of traffic, in stages.

    `baseline` is None where the first version is tried against the agent's own prompt.
    """

    key: int
    version_key: int
    label: str
    baseline: str | None
    plan: Plan
    salt: str
    after_run_key: int
    stages: tuple[Stage, ...]
    state: State
    ended_at: datetime | None
    ended_by: str | None
    end_reason: str

    @property
    def share(self) -> float:
        return self.stages[-1].share

    @property
    def next_share(self) -> float | None:
        return self.plan.share_after(self.share)

    @property
    def stamp(self) -> str:
        """A fingerprint of its state and stage. Passed back as `seen`, it refuses a stale request."""
        return digest([self.key, self.state, self.stages[-1].key])

    @property
    def against(self) -> str:
        return self.baseline or _NO_VERSION


def running(ctx: Context) -> Rollout | None:
    return next(iter(_find(ctx, _RUNNING, limit=1)), None)


def recent(ctx: Context, limit: int = 20) -> list[Rollout]:
    """The project's latest rollouts, newest first, so a running one leads."""
    return _find(ctx, limit=limit)


def latest(ctx: Context) -> Rollout:
    if found := recent(ctx, limit=1):
        return found[0]
    raise NotFoundError("This project has had no rollout yet.")


def of_version(ctx: Context, label: str) -> Rollout | None:
    return next(iter(_find(ctx, col(VersionRow.label) == label, limit=1)), None)


def get(ctx: Context, label: str) -> Rollout:
    if rollout := of_version(ctx, label):
        return rollout
    raise NotFoundError(f'This project has no rollout of a version "{opening(label, 100)}".')


def still_running(ctx: Context, label: str, seen: str | None = None) -> Rollout:
    rollout = get(ctx, label)
    if rollout.state != "running":
        raise ConflictError(
            f"The rollout of {label} has ended: it was {rollout.state} by {rollout.ended_by}."
        )
    if seen not in (None, rollout.stamp):
        raise overtaken(ctx)
    return rollout


def require_none_running(ctx: Context) -> None:
    if rollout := running(ctx):
        raise ConflictError(
            f"{rollout.label} is rolling out, and another release would spoil its comparison. "
            "Promote it, stop it or roll it back first. Changes can wait in the draft."
        )


def refuse_change_of_unit(ctx: Context) -> None:
    """Refuse while a rollout runs. To judge it in another unit would be to choose after seeing results."""
    if rollout := running(ctx):
        raise ConflictError(
            f"{rollout.label} is rolling out, and its verdict must count one unit from start to end. "
            "Promote it, stop it or roll it back first."
        )


def close(ctx: Context, rollout: Rollout, ending: Ending, reason: str) -> None:
    """Mark a rollout as ended. The caller writes the history."""
    row = ctx.session.get_one(RolloutRow, rollout.key)
    row.state, row.ended_at, row.ended_by, row.end_reason = ending, now(), ctx.actor, reason


def projects_rolling_out(workspace: Workspace) -> list[str]:
    with workspace.read() as session:
        return list(session.exec(select(ProjectRow.name).join(RolloutRow).where(_RUNNING)))


def _find(ctx: Context, *conditions: ColumnElement[bool], limit: int) -> list[Rollout]:
    query = select(RolloutRow, VersionRow.label, VersionRow.parent_key).join(VersionRow)
    query = query.where(RolloutRow.project_key == ctx.project_key, *conditions)
    found = ctx.session.exec(query.order_by(col(RolloutRow.key).desc()).limit(limit)).all()
    return [_read(ctx, *row) for row in found]


def _read(ctx: Context, row: RolloutRow, label: str, parent_key: int | None) -> Rollout:
    stages = select(StageRow).where(StageRow.rollout_key == row.key).order_by(col(StageRow.key))
    return Rollout(
        row.key,
        row.version_key,
        label,
        ctx.session.exec(select(VersionRow.label).where(VersionRow.key == parent_key)).first(),
        Plan.model_validate(row.plan),
        row.salt,
        row.after_run_key,
        tuple(Stage(stage.key, stage.share, stage.at) for stage in ctx.session.exec(stages)),
        cast(State, row.state),
        row.ended_at,
        row.ended_by,
        row.end_reason,
    )
