"""Stored causes of failure, which runs each holds, and a reviewer's word on why they fail."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, get_args

from sqlmodel import col, delete, select, update

from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.base.rows import own_row
from core.base.workspace import Context
from core.mining.grouping import FEWEST_RUNS
from core.mining.triage import Fault
from core.runs.post_mortems import LONGEST_CAUSE, post_mortems_of
from core.runs.redaction import Redactor
from db.bulk import chunks
from db.columns import now
from db.tables.mining import FailureGroupRow, GroupRunRow

Group = FailureGroupRow  # For pages, which may not import the tables.

# The signature of a group that was formed from post-mortems, or by a person.
CAUSE = "cause"
NEEDING_WORK = ("open", "reopened")
# The condition that a `GroupRunRow` counts towards its group's size.
COUNTS = col(GroupRunRow.current) & (col(GroupRunRow.left_out) == "")


def list_groups(ctx: Context) -> list[Group]:
    """The groups with runs among the latest failures, the largest first."""
    query = select(Group).where(Group.project_key == ctx.project_key, Group.runs > 0)
    return list(ctx.session.exec(query.order_by(col(Group.runs).desc(), col(Group.key))))


def all_groups(ctx: Context) -> list[Group]:
    query = select(Group).where(Group.project_key == ctx.project_key)
    return list(ctx.session.exec(query.order_by(col(Group.key))))


def get_group(ctx: Context, key: int) -> Group:
    return own_row(ctx, Group, key, "group of failures numbered")


def surviving(ctx: Context, group: Group) -> Group:
    """The group itself, or the one that it was merged into."""
    while group.merged_into:
        group = get_group(ctx, group.merged_into)
    return group


def of_project(ctx: Context) -> Any:
    """The condition that a `GroupRunRow` is this project's."""
    return col(GroupRunRow.group_key).in_(select(Group.key).where(Group.project_key == ctx.project_key))


def memberships(ctx: Context, *conditions: Any) -> list[GroupRunRow]:
    query = select(GroupRunRow).where(of_project(ctx), *conditions)
    return list(ctx.session.exec(query.execution_options(populate_existing=True)))


def counting(ctx: Context, *conditions: Any) -> list[GroupRunRow]:
    """The memberships that a group's size counts."""
    return memberships(ctx, COUNTS, *conditions)


def take_out(ctx: Context, run_keys: Iterable[int]) -> None:
    for keys in chunks(run_keys):
        ctx.session.exec(delete(GroupRunRow).where(of_project(ctx), col(GroupRunRow.run_key).in_(keys)))


def awaits_reflection(group: Group) -> bool:
    """Whether a remedy is due to be drafted.

    It is at first, after the cause was corrected or came back, and each time that it doubles.
    """
    due = group.runs >= max(2 * group.reflected_runs, FEWEST_RUNS)
    # The source that is out of date may be the agent's own prompt, which only a reader of the runs can tell.
    mendable = group.fault == "agent" or (group.fault, group.signature) == ("source", CAUSE)
    return due and mendable and group.state in NEEDING_WORK


def settle_cause(
    ctx: Context, key: int, cause: str, fault: str | None = None, *, seen: str | None = None
) -> Group:
    """Record a reviewer's word on a group's cause.

    The same words and fault confirm it. Anything else corrects it, and the next pass drafts its remedy again.
    """
    group = get_group(ctx, key)
    cause, fault = Redactor.of(ctx).text(cause.strip()), fault or group.fault
    if not 0 < len(cause) <= LONGEST_CAUSE:
        raise InvalidError(f"Write the cause, in at most {LONGEST_CAUSE:,} characters.")
    if fault not in get_args(Fault):
        raise InvalidError(f"The fault is one of {', '.join(get_args(Fault))}.")
    if seen not in (None, group.cause):
        raise ConflictError("Its cause has changed since you looked. Read it again before you decide.")
    if (cause, fault) != (group.cause, group.fault):
        group.cause, group.fault, group.cause_status, group.reflected_runs = cause, fault, "corrected", 0
    elif group.cause_status == "suggested":
        group.cause_status = "confirmed"
    else:
        return group
    group.cause_by = ctx.actor
    # The cause may quote a customer, and the history is never erased.
    summary = f"{group.cause_status.capitalize()} the cause of failure group {key}"
    history.record(ctx, "failures", str(key), group.cause_status, summary, detail={"fault": fault})
    return group


def corrected_at(ctx: Context, group: Group) -> datetime | None:
    """When a reviewer last corrected its cause, if one has and their words were not erased since."""
    if group.cause_by is None:
        return None
    corrections = history.HistoryFilter("failures", str(group.key), "corrected")
    return next((row.at for row in history.entries(ctx, corrections, limit=1)), None)


def set_current(ctx: Context, failed: Collection[int]) -> None:
    """Have the groups count these runs alone. The others keep their place, in case they count again."""
    changed = {one.run_key for one in memberships(ctx) if one.current != (one.run_key in failed)}
    for keys in chunks(changed):
        theirs = update(GroupRunRow).where(of_project(ctx), col(GroupRunRow.run_key).in_(keys))
        ctx.session.exec(theirs.values(current=~col(GroupRunRow.current)))


def recount(ctx: Context) -> None:
    """Bring each group's size and fault up to date with its runs, and reopen one that has come back."""
    members = defaultdict(list)
    for member in counting(ctx):
        members[member.group_key].append(member)
    read = post_mortems_of(ctx, (one.run_key for own in members.values() for one in own))
    for group in all_groups(ctx):
        own = members[group.key]
        group.runs = len(own)
        faults = Counter(sorted(read[one.run_key].fault for one in own if one.run_key in read))
        if faults and group.signature == CAUSE and group.cause_status == "suggested":
            group.fault = faults.most_common(1)[0][0]
        if group.state == "fixed" and any(one.started_at > (group.state_at or now()) for one in own):
            group.state, group.state_at, group.reflected_runs = "reopened", now(), 0
            summary = f"Failure group {group.key} came back after it was marked as fixed"
            history.record(ctx, "failures", str(group.key), "reopened", summary)
