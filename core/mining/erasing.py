"""Erasing what mining has written of a forgotten customer's runs."""

from collections.abc import Iterable

from sqlmodel import select

from core.base.workspace import Context
from core.guidance.similarity import forget_vectors
from core.mining.causes import described
from core.mining.groups import all_groups, memberships, take_out
from core.runs.bodies import find_rows
from core.runs.erasing import ERASED
from core.runs.post_mortems import drop_post_mortems, quoting
from db.tables.mining import FindingRow, MiningRow


def forget_groups(ctx: Context, run_ids: Iterable[str]) -> None:
    """Erase the post-mortems, titles, causes and dropped advice that may quote these runs.

    The next pass writes anew those that other runs still need.
    """
    rows = find_rows(ctx, run_ids)
    own = {row.key for row in rows.values()}
    beside = quoting(ctx, own)
    for row in beside:  # What a reviewer said of the other run stays.
        row.reasoning = row.cause = row.mistake = row.should_have = ERASED
    drop_post_mortems(ctx, own | {row.run_key for row in beside if not row.reviewed_by})

    findings = ctx.session.exec(select(FindingRow).where(FindingRow.project_key == ctx.project_key)).all()
    touched = {one.group_key for one in findings if any(link["run_id"] in rows for link in one.evidence)}
    quoted = own | {row.run_key for row in beside}
    touched |= {one.group_key for one in memberships(ctx) if one.run_key in quoted}
    # A group that has lost its runs no longer says whose they were.
    scopes = {(row.tenant, kind) for row in rows.values() for kind in (row.task_type, None)}
    groups = all_groups(ctx)
    touched |= {one.key for one in groups if not one.runs and (one.tenant, one.task_type) in scopes}
    take_out(ctx, own)
    for finding in findings:
        if finding.group_key in touched and finding.fate == "dropped":
            ctx.session.delete(finding)
        elif finding.group_key in touched:
            finding.content, finding.evidence = {}, []
    erased = [group for group in groups if group.key in touched]
    forget_vectors(ctx, map(described, erased))
    for group in erased:
        group.title, group.answer, group.cause, group.error = ERASED, "", "", ""
        group.cause_status, group.cause_by, group.named_by, group.reflected_runs = "suggested", None, None, 0
    if touched and (last := ctx.session.get(MiningRow, ctx.project_key)):
        last.digest = ""
