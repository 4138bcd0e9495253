"""What a call that names an open trial gets: its arm's snapshot.

This is the one exception to "only what is released".
"""

import threading
import uuid
from collections.abc import Mapping
from typing import Any

from cachetools import LRUCache
from sqlmodel import select

from core.base.errors import ConflictError, ForbiddenError, InvalidError
from core.base.rows import own_row
from core.base.workspace import Context, Workspace
from core.guidance.log import Turn
from core.guidance.matching import Entry, Task
from core.guidance.served import Served
from core.policies.model import Policy
from core.policies.versions import Version
from core.proposals.skills import SERVED_KINDS
from core.proposals.store import last_change, load_revisions
from db.columns import now
from db.tables.trials import TrialArmRow, TrialRevisionRow, TrialRow

_ARMS_KEPT = 8
_MISSES_EXPLAINED = 20


class _Cache:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.arms: LRUCache[tuple[int, str, int], Served] = LRUCache(_ARMS_KEPT)


def trial_row(ctx: Context, trial: int) -> TrialRow:
    return own_row(ctx, TrialRow, trial, "trial")


def open_trial_row(ctx: Context, trial: int) -> TrialRow:
    row = trial_row(ctx, trial)
    if row.state != "open":
        raise ConflictError(f"Trial {trial} is {row.state}. Open a new one.")
    return row


def require_runner(ctx: Context) -> None:
    """Refuse a caller who may not run trials, or who is limited to one tenant.

    An arm holds unapproved advice, and a set holds the cases of every tenant.
    """
    ctx.require("trials")
    if ctx.rights.tenant:
        raise ForbiddenError("A key that is only for one tenant cannot run trials.")


def served_in_trial(ctx: Context, task: Task) -> Served:
    require_runner(ctx)
    if task.trial is None or task.arm is None:
        raise InvalidError("Name both the trial and its arm, baseline or candidate.")
    row = open_trial_row(ctx, task.trial)
    # Retiring moves `last_change`, and so reaches a frozen arm at once.
    cache, key = ctx.workspace.service(_cache), (row.key, task.arm, last_change(ctx))
    with cache.lock:
        if key not in cache.arms:
            cache.arms[key] = _snapshot(ctx, row, task.arm)
        return cache.arms[key]


def tried_keys(ctx: Context, task: Task) -> list[int]:
    """Some of the revisions on trial, if the call is the candidate's. Why they are left out is logged."""
    if task.arm != "candidate":
        return []
    tried = select(TrialRevisionRow.revision_key).where(TrialRevisionRow.trial_key == task.trial)
    return list(ctx.session.exec(tried.limit(_MISSES_EXPLAINED)))


def row_for(
    project_key: int, task: Task, given: list[int], left_out: Mapping[int, str], turn: Turn
) -> dict[str, Any]:
    own = {"id": uuid.uuid4().hex, "at": now(), "project_key": project_key, "given": given}
    tried = {
        "trial_key": task.trial,
        "arm": task.arm,
        "left_out": {str(key): why for key, why in left_out.items()},
    }
    return own | tried | vars(turn)


def _snapshot(ctx: Context, trial: TrialRow, arm: str) -> Served:
    row = ctx.session.get_one(TrialArmRow, (trial.key, arm))
    entries = {
        key: Entry.of(revision)
        for key, revision in load_revisions(ctx, map(int, row.weights)).items()
        if revision.status != "retired" and revision.kind in SERVED_KINDS
    }
    policy = Policy.model_validate(row.policy)
    version = Version(0, f"trial {trial.key}", policy, trial.opened_at, trial.opened_by, trial.title, None)
    return Served(version, {key: row.weights[str(key)] for key in entries}, entries)


def _cache(_workspace: Workspace) -> _Cache:
    return _Cache()
