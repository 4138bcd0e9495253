"""What a conversation's earlier calls leave to its next: its version, its advice, its side of the draw."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy import bindparam, func, select
from sqlmodel import col

from core.base.workspace import Context
from core.guidance.assignment import Assignment
from core.guidance.log import just_logged, newest_first
from core.guidance.matching import Entry, Task
from core.guidance.served import Served
from db.bulk import table_of
from db.tables.guidance import GuidanceRow
from db.tables.trials import TrialGuidanceRow

MOST_LASTING = 200
# Each call hands on all that it found. Several are read, as calls that ran at once missed each other.
_CALLS_READ = 8

_live, _tried = table_of(GuidanceRow).c, table_of(TrialGuidanceRow).c
_LIVE_CALLS = (
    select(*_live["id", "lasting", "withheld_share", "version_key", "rollout_stage_key", "rollout_unit"])
    .where(
        _live.project_key == bindparam("project"),
        _live.conversation_id == bindparam("conversation"),
        func.coalesce(_live.tenant, "") == bindparam("tenant"),
    )
    .order_by(col(GuidanceRow.key).desc())
    .limit(_CALLS_READ)
)
_TRIAL_CALLS = (
    select(_tried.id, _tried.lasting)
    .where(
        _tried.trial_key == bindparam("trial"),
        _tried.conversation_id == bindparam("conversation"),
        _tried.arm == bindparam("arm"),
        _tried.tenant == bindparam("tenant"),
    )
    .order_by(col(TrialGuidanceRow.at).desc())
    .limit(_CALLS_READ)
)


@dataclass(frozen=True)
class Earlier:
    """A conversation so far.

    `lasting` has the revisions that it was given or went without, the one that matched last first.
    `withheld_share` is the share that they were drawn under.
    """

    assignment: Assignment | None = None
    lasting: Sequence[int] = ()
    withheld_share: float | None = None

    def entries(self, served: Served, task: Task, stated: Mapping[str, Any]) -> list[Entry]:
        """What lasts for this call, as the version that answers it has it now."""
        held = (served.holding(key) for key in self.lasting)
        return [*{one.key: one for one in held if one and one.lasts_for(task, stated)}.values()]

    def handed_on(self, matched: Iterable[Entry]) -> list[int]:
        """What lasts after a call that these matched. What does not suit one call may suit the next."""
        return _once_each([entry.key for entry in matched], self.lasting)


def earlier_of(ctx: Context, task: Task) -> Earlier:
    """A later turn takes one indexed read, and each arm of a trial is on its own.

    Tenants may use the same ids. A tenant's first call follows on from the calls without a tenant, as a
    customer may sign in on a later turn.
    """
    if not task.conversation_id:
        return Earlier()
    own = _of_tenant(ctx, task, task.tenant) if task.tenant else None
    return own or _of_tenant(ctx, task, "") or Earlier()


def _of_tenant(ctx: Context, task: Task, tenant: str) -> Earlier | None:
    connection = ctx.session.connection()
    own = {"conversation": task.conversation_id, "tenant": tenant}
    if task.trial is not None:
        just = just_logged(ctx, TrialGuidanceRow, task.conversation_id)
        just = [
            call for call in just if (call.trial_key, call.arm, call.tenant) == (task.trial, task.arm, tenant)
        ]
        stored = connection.execute(_TRIAL_CALLS, own | {"trial": task.trial, "arm": task.arm})
        tried = newest_first(just, stored, _CALLS_READ)
        return Earlier(lasting=_once_each(*(call.lasting for call in tried))) if tried else None
    just = [call for call in just_logged(ctx, GuidanceRow, task.conversation_id) if call.tenant == tenant]
    calls = newest_first(
        just, connection.execute(_LIVE_CALLS, own | {"project": ctx.project_key}), _CALLS_READ
    )
    if not calls:
        return None
    last = calls[0]
    return Earlier(
        Assignment(last.version_key, last.rollout_stage_key, last.rollout_unit),
        _once_each(*(call.lasting for call in calls)),
        next((call.withheld_share for call in calls if call.lasting), None),
    )


def _once_each(*keys: Iterable[int]) -> list[int]:
    return [*dict.fromkeys(chain(*keys))][:MOST_LASTING]
