"""Erasing what mining has written of a forgotten customer's runs."""

from collections.abc import Iterable

from sqlmodel import col, select

from core.base.workspace import Context
from core.guidance.similarity import forget_vectors
from core.llm import cache
from core.mining.causes import described
from core.mining.findings import remedies_of
from core.mining.groups import all_groups, memberships, take_out
from core.runs.bodies import find_rows
from core.runs.erasing import ERASED
from core.runs.post_mortems import drop_post_mortems, post_mortems_of, quoting
from db.bulk import chunks
from db.tables.mining import FindingRow, MiningRow
from db.tables.runs import RunRow


def forget_groups(ctx: Context, run_ids: Iterable[str]) -> None:
    """Erase the post-mortems, titles, causes and dropped advice that may quote these runs.

    The next pass writes anew those that other runs still need.
    """
    rows = find_rows(ctx, run_ids)
    own = {row.key for row in rows.values()}
    beside = quoting(ctx, own)
    for row in beside:  # What a reviewer said of the other run stays.
        row.reasoning = row.cause = row.mistake = row.should_have = ERASED

    findings = ctx.session.exec(select(FindingRow).where(FindingRow.project_key == ctx.project_key)).all()
    touched = {one.group_key for one in findings if any(link["run_id"] in rows for link in one.evidence)}
    quoted = own | {row.run_key for row in beside}
    members, groups = memberships(ctx), all_groups(ctx)
    theirs = [one for one in members if one.run_key in quoted]
    touched |= {one.group_key for one in theirs}
    # A group no longer says whose runs named it, once it has lost them all or some were moved.
    moved = any(one.placed_by == "person" for one in theirs) or any(
        one.status == "corrected" for one in post_mortems_of(ctx, quoted).values()
    )
    holding = {one.group_key for one in members}
    scopes = {(row.tenant, kind) for row in rows.values() for kind in (row.task_type, None)}
    in_scope = (one for one in groups if (one.tenant, one.task_type) in scopes)
    touched |= {one.key for one in in_scope if one.key not in holding or (moved and not one.named_by)}
    if touched:  # An answer about other runs may repeat a cause's title.
        cache.forget_runs(ctx, _ids(ctx, {one.run_key for one in members if one.placed_by}))
    drop_post_mortems(ctx, own | {row.run_key for row in beside if not row.reviewed_by})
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
        group.cause_status, group.cause_by, group.named_by = "suggested", None, None
        if not remedies_of(ctx, group.key):
            group.reflected_runs = 0
    if touched and (last := ctx.session.get(MiningRow, ctx.project_key)):
        last.digest = ""


def _ids(ctx: Context, run_keys: Iterable[int]) -> list[str]:
    found = (
        ctx.session.exec(select(RunRow.id).where(col(RunRow.key).in_(keys))) for keys in chunks(run_keys)
    )
    return [run_id for some in found for run_id in some]
