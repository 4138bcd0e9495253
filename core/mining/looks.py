"""Storing the groups that failures form by their looks, where no model reads them."""

from collections import defaultdict
from collections.abc import Sequence

from sqlmodel import col, delete

from core.base.workspace import Context
from core.mining.grouping import Cluster
from core.mining.groups import CAUSE, Group, all_groups, memberships, of_project, surviving
from db.bulk import insert_rows
from db.tables.mining import GroupRunRow

_BY_LOOKS = col(GroupRunRow.placed_by) == ""


def store_groups(ctx: Context, clusters: Sequence[Cluster]) -> list[tuple[Group, set[int]]]:
    """Store the clusters in place of the earlier ones. What a model or a person placed stays.

    Returns each cluster's group, and the keys of the runs that are new to it.
    """
    members, free = defaultdict(set), defaultdict(list)
    for member in memberships(ctx, _BY_LOOKS, GroupRunRow.left_out == ""):
        members[member.group_key].add(member.run_key)
    for group in all_groups(ctx):
        if group.signature != CAUSE:
            free[group.tenant, group.task_type, group.signature].append(group)
    clear_looks(ctx)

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


def clear_looks(ctx: Context) -> None:
    ctx.session.exec(delete(GroupRunRow).where(of_project(ctx), _BY_LOOKS))


def _store(ctx: Context, cluster: Cluster, group: Group | None) -> Group:
    tenant, task_type = cluster.cases[0].scope
    group = group or Group(
        project_key=ctx.project_key,
        tenant=tenant,
        task_type=task_type,
        signature=cluster.signature,
        fault=cluster.fault,
    )
    group.title, group.answer = group.title if group.named_by else cluster.title, cluster.answer
    if group.cause_status == "suggested" and (cluster.cause or cluster.fault != "agent"):
        group.cause = cluster.cause
        group.fault = group.fault if cluster.fault == "agent" else cluster.fault
    ctx.session.add(group)
    ctx.session.flush()
    place = {"group_key": surviving(ctx, group).key, "placed_by": "", "basis": "", "current": True}
    rows = [
        place | {"run_key": case.row.key, "started_at": case.row.started_at, "left_out": why}
        for case, why in [*((case, "") for case in cluster.cases), *cluster.left_out]
    ]
    insert_rows(ctx.session, GroupRunRow, rows)
    return group
