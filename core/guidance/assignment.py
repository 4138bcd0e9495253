"""Which version a call gets: the live one, a rollout's, or the one that its conversation began on."""

import hashlib
from dataclasses import dataclass

from sqlmodel import col, or_, select

from core.base.workspace import Context
from core.guidance.matching import Task
from core.policies.rollouts.store import Rollout
from db.tables.policies import SwitchRow, VersionRow

_HASH_BYTES = 7


@dataclass(frozen=True)
class Assignment:
    """The version that a call gets.

    The stage and the unit are set if a rollout chose the version. Only then does the run count in it.
    """

    version_key: int | None = None
    rollout_stage_key: int | None = None
    rollout_unit: int | None = None


def assign(
    ctx: Context, task: Task, live: int | None, rollout: Rollout | None, earlier: Assignment | None = None
) -> Assignment:
    """`earlier` is what the last call of the task's conversation got."""
    if earlier:
        if rollout and any(stage.key == earlier.rollout_stage_key for stage in rollout.stages):
            return earlier
        begun = earlier.version_key
        return Assignment(begun if begun and live and begun != live and _stands(ctx, begun, live) else live)
    if rollout is None:
        return Assignment(live)
    unit = _unit(task, rollout)
    # A unit keeps its place on the line from 0 to 1, so a wider share only adds units.
    chosen = unit < rollout.share * 256**_HASH_BYTES
    return Assignment(rollout.version_key if chosen else live, rollout.stages[-1].key, unit)


def _unit(task: Task, rollout: Rollout) -> int:
    """A hash of the widest thing that the call names. Runs that belong together must get the same version."""
    names = {
        "user": task.user if rollout.plan.unit == "user" else None,
        "conversation": task.conversation_id,
        "task": task.task_id and (task.task_type, task.task_id),
        "run": task.run_id,
    }
    name = next((pair for pair in names.items() if pair[1]), ("text", task.task))
    salted = hashlib.blake2b(ascii((task.tenant, name)).encode(), key=rollout.salt.encode())
    return int.from_bytes(salted.digest()[:_HASH_BYTES])


def _stands(ctx: Context, version_key: int, live: int) -> bool:
    """Whether the live version descends from this one, and no rollback has taken it back.

    A rollback takes back the version that it leaves, and also those that it jumps over.
    """
    mentions = select(SwitchRow.rolled_back_key).where(
        SwitchRow.project_key == ctx.project_key,
        or_(SwitchRow.version_key == version_key, SwitchRow.rolled_back_key == version_key),
    )
    if ctx.session.exec(mentions.order_by(col(SwitchRow.key).desc()).limit(1)).first() == version_key:
        return False
    later = select(VersionRow.key, VersionRow.parent_key).where(
        VersionRow.project_key == ctx.project_key, VersionRow.key > version_key
    )
    parents = dict(ctx.session.exec(later).all())
    ancestor: int | None = live
    while ancestor in parents:
        ancestor = parents[ancestor]
    return ancestor == version_key
