"""Stored groups of failures, and a reviewer's word on their cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

from sqlmodel import col, delete, select

from core.base import history
from core.base.errors import ConflictError, InvalidError
from core.base.rows import own_row
from core.base.workspace import Context
from core.mining.grouping import FEWEST_RUNS, Cluster
from core.mining.triage import Fault
from core.runs.bodies import find_rows
from core.runs.erasing import ERASED
from core.runs.redaction import Redactor
from db.bulk import chunks, insert_rows
from db.tables.mining import FailureGroupRow, FindingRow, GroupRunRow, MiningRow

Group = FailureGroupRow  # For pages, which may not import the tables.

LONGEST_CAUSE = 1000


def list_groups(ctx: Context) -> list[Group]:
    """The groups with runs among the latest failures, the largest first."""
    query = select(Group).where(Group.project_key == ctx.project_key, Group.runs > 0)
    return list(ctx.session.exec(query.order_by(col(Group.runs).desc(), col(Group.key))))


def get_group(ctx: Context, key: int) -> Group:
    return own_row(ctx, Group, key, "group of failures numbered")


def awaits_reflection(group: Group) -> bool:
    """Whether a group is due a reflection.

    It is at first, after its cause was corrected, and each time that it doubles.
    """
    return group.fault == "agent" and group.runs >= max(2 * group.reflected_runs, FEWEST_RUNS)


def settle_cause(
    ctx: Context, key: int, cause: str, fault: str | None = None, *, seen: str | None = None
) -> Group:
    """Record a reviewer's word on a group's cause.

    The same words and fault confirm it. Anything else corrects it, and the next pass reflects again.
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


def store_groups(ctx: Context, clusters: Sequence[Cluster]) -> list[tuple[Group, set[int]]]:
    """Store the clusters as groups, and empty the other groups.

    Returns each cluster's group, and the keys of the runs that are new to it.
    """
    own = select(Group.key).where(Group.project_key == ctx.project_key)
    members, free = defaultdict(set), defaultdict(list)
    for member in ctx.session.exec(select(GroupRunRow).where(col(GroupRunRow.group_key).in_(own))):
        if not member.left_out:
            members[member.group_key].add(member.run_key)
    for group in ctx.session.exec(select(Group).where(Group.project_key == ctx.project_key)):
        group.runs = 0
        free[group.tenant, group.task_type, group.signature].append(group)
    ctx.session.exec(delete(GroupRunRow).where(col(GroupRunRow.group_key).in_(own)))

    stored = []
    for cluster in clusters:
        keys = {case.row.key for case in cluster.cases}
        alike = free[*cluster.cases[0].scope, cluster.signature]
        before = max(alike, key=lambda one: len(members[one.key] & keys), default=None)
        if before and (cluster.told_by_signature or members[before.key] & keys):
            alike.remove(before)
        else:
            before = None
        group = _store(ctx, cluster, before)
        stored.append((group, keys - members[group.key]))
    return stored


def forget_groups(ctx: Context, run_ids: Iterable[str]) -> None:
    """Erase the titles, causes and dropped advice that may quote these runs.

    The next pass writes them anew.
    """
    rows = find_rows(ctx, run_ids)
    findings = ctx.session.exec(select(FindingRow).where(FindingRow.project_key == ctx.project_key)).all()
    touched = {one.group_key for one in findings if any(link["run_id"] in rows for link in one.evidence)}
    # A group that has lost its runs no longer says whose they were.
    scopes = {(row.tenant, row.task_type) for row in rows.values()}
    emptied = ctx.session.exec(select(Group).where(Group.project_key == ctx.project_key, Group.runs == 0))
    touched |= {group.key for group in emptied if (group.tenant, group.task_type) in scopes}
    for keys in chunks(row.key for row in rows.values()):
        theirs = col(GroupRunRow.run_key).in_(keys)
        touched |= set(ctx.session.exec(select(GroupRunRow.group_key).where(theirs)))
        ctx.session.exec(delete(GroupRunRow).where(theirs))
    for finding in findings:
        if finding.group_key in touched and finding.fate == "dropped":
            ctx.session.delete(finding)
        elif finding.group_key in touched:
            finding.content, finding.evidence = {}, []
    for group in (get_group(ctx, key) for key in touched):
        group.title, group.answer, group.cause, group.error = ERASED, "", "", ""
        group.cause_status, group.cause_by, group.reflected_runs = "suggested", None, 0
    if touched and (last := ctx.session.get(MiningRow, ctx.project_key)):
        last.digest = ""


def _store(ctx: Context, cluster: Cluster, group: Group | None) -> Group:
    tenant, task_type = cluster.cases[0].scope
    group = group or Group(
        project_key=ctx.project_key,
        tenant=tenant,
        task_type=task_type,
        signature=cluster.signature,
        fault=cluster.fault,
    )
    group.title, group.answer, group.runs = cluster.title, cluster.answer, len(cluster.cases)
    if group.cause_status == "suggested" and (cluster.cause or cluster.fault != "agent"):
        group.cause = cluster.cause
        group.fault = group.fault if cluster.fault == "agent" else cluster.fault
    ctx.session.add(group)
    ctx.session.flush()
    rows = [
        {"group_key": group.key, "run_key": case.row.key, "started_at": case.row.started_at, "left_out": why}
        for case, why in [*((case, "") for case in cluster.cases), *cluster.left_out]
    ]
    insert_rows(ctx.session, GroupRunRow, rows)
    return group
