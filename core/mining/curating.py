"""What a reviewer does with causes: rename, merge, split, move a run, ignore, and mark as fixed."""

from collections.abc import Sequence
from typing import Literal

from sqlmodel import col, update

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.text import counted, opening
from core.base.workspace import Context
from core.mining.groups import CAUSE, Group, get_group, memberships, recount
from core.runs.bodies import find_rows, stored_id
from core.runs.reasons import checked_reason
from core.runs.redaction import Redactor
from core.runs.units import unit_name
from db.columns import now
from db.tables.mining import GroupRunRow

State = Literal["open", "ignored", "fixed"]

LONGEST_TITLE = 120
_DONE: dict[State, tuple[str, str]] = {
    "open": ("reopened", "Reopened failure group {}"),
    "ignored": ("ignored", "Ignored failure group {}"),
    "fixed": ("fixed", "Marked failure group {} as fixed"),
}


def rename(ctx: Context, key: int, title: str, *, seen: str | None = None) -> Group:
    """`seen` is the title as the person saw it."""
    group, title = _standing(ctx, key), _checked_title(ctx, title)
    if title != group.title:
        if seen not in (None, group.title):
            raise ConflictError(f"It has been renamed to “{group.title}” since you looked.", code="stale")
        group.title, group.named_by = title, ctx.actor
        _record(ctx, key, "renamed", f"Renamed failure group {key}")
    return group


def merge(ctx: Context, key: int, into: int) -> Group:
    """Give a cause's runs and remedies to another, which keeps its own name and state."""
    group, kept = _pair(ctx, key, into)
    _hold(ctx, memberships(ctx, GroupRunRow.group_key == key), key)
    kept.named_by = ctx.actor
    absorb(ctx, kept, group)
    recount(ctx)
    return kept


def absorb(ctx: Context, kept: Group, other: Group) -> None:
    theirs = update(GroupRunRow).where(col(GroupRunRow.group_key) == other.key)
    ctx.session.exec(theirs.values(group_key=kept.key))
    other.state, other.state_at, other.merged_into = "merged", now(), kept.key
    kept.reflected_runs += other.reflected_runs
    _record(ctx, kept.key, "merged", f"Merged failure group {other.key} into {kept.key}")


def split(ctx: Context, key: int, run_ids: Sequence[str], title: str) -> Group:
    """Make a new cause of some of a cause's runs."""
    group, title = _standing(ctx, key), _checked_title(ctx, title)
    leaving = _members(ctx, key, run_ids)
    if len(leaving) >= group.runs:
        raise InvalidError("That would leave the cause empty. Rename it instead.")
    new = Group(project_key=ctx.project_key, tenant=group.tenant, signature=CAUSE, fault=group.fault)
    new.title, new.named_by, group.named_by = title, ctx.actor, ctx.actor
    ctx.session.add(new)
    ctx.session.flush()
    _hold(ctx, leaving, new.key)
    recount(ctx)
    moved = counted(len(leaving), unit_name(ctx))
    _record(ctx, key, "split", f"Split {moved} off failure group {key}, as {new.key}")
    return new


def move(ctx: Context, key: int, run_ids: Sequence[str], into: int) -> Group:
    """Move some of a cause's runs to another. No later pass moves them back."""
    _, other = _pair(ctx, key, into)
    _hold(ctx, leaving := _members(ctx, key, run_ids), into)
    recount(ctx)
    moved = counted(len(leaving), unit_name(ctx))
    _record(ctx, key, "moved", f"Moved {moved} from failure group {key} to {into}")
    return other


def set_state(ctx: Context, key: int, state: State, reason: str = "") -> Group:
    """An ignored cause stays so. A fixed one reopens when a run that began after this joins it."""
    group = _standing(ctx, key)
    if group.state != state:
        group.state, group.state_at = state, now()
        action, summary = _DONE[state]
        _record(ctx, key, action, summary.format(key), checked_reason(ctx, reason, required=False))
    return group


def _standing(ctx: Context, key: int) -> Group:
    ctx.require("review")
    if (group := get_group(ctx, key)).merged_into:
        raise ConflictError(f"Cause {key} has been merged into cause {group.merged_into}.", code="stale")
    return group


def _pair(ctx: Context, key: int, other_key: int) -> tuple[Group, Group]:
    group, other = _standing(ctx, key), _standing(ctx, other_key)
    if key == other_key:
        raise InvalidError("Choose another cause.")
    if group.tenant != other.tenant:
        raise InvalidError("These causes belong to different tenants, which stay apart.")
    return group, other


def _members(ctx: Context, key: int, run_ids: Sequence[str]) -> list[GroupRunRow]:
    if not run_ids:
        raise InvalidError(f"Choose at least one {unit_name(ctx)}.")
    stored = {run_id: stored_id(ctx, run_id) for run_id in run_ids}
    rows = find_rows(ctx, stored.values())
    own = {one.run_key: one for one in memberships(ctx, GroupRunRow.group_key == key)}
    for shown, run_id in stored.items():
        if run_id not in rows or rows[run_id].key not in own:
            raise NotFoundError(f"Cause {key} does not hold {opening(shown, 100)}. It may have been moved.")
    return [own[row.key] for row in rows.values()]


def _hold(ctx: Context, members: Sequence[GroupRunRow], key: int) -> None:
    for member in members:
        member.group_key, member.placed_by, member.left_out = key, "person", ""
    ctx.session.flush()


def _checked_title(ctx: Context, title: str) -> str:
    if not 0 < len(title := " ".join(title.split())) <= LONGEST_TITLE:
        raise InvalidError(f"Write a title of at most {LONGEST_TITLE} characters.")
    return Redactor.of(ctx).text(title)


def _record(ctx: Context, key: int, action: str, summary: str, reason: str = "") -> None:
    """A title may quote a customer, and the history is never erased, so summaries give numbers only."""
    history.record(ctx, "failures", str(key), action, summary, reason=reason)
