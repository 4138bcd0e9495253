"""A pass in a project that has no model: group the failures by their looks, and propose the plain rules.

Timeouts, unavailable tools and stale data are listed as things to fix. Corrections that name the same
category give a rule, and other groups wait for a model. Once a model is set, its causes replace these groups.
"""

from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.mining import findings
from core.mining.findings import MinedAdvice
from core.mining.grouping import Cluster, cluster
from core.mining.groups import Group, awaits_reflection, get_group, memberships, recount
from core.mining.looks import store_groups
from core.mining.rules import flaw_of, rule_for
from core.mining.selection import Selected, cases_of
from core.proposals.model import Evidence
from core.runs.erasing import erased_among
from db.tables.mining import GroupRunRow


def group_by_looks(access: Access, selected: Selected) -> list[MinedAdvice]:
    with access.read() as ctx:
        similarity, placed = Similarity.of(ctx), _placed(ctx)
        free = [row for row in selected.failed if row.key not in placed]
        failed = cases_of(ctx, free, selected.corrections, selected.comments)
        passed = cases_of(ctx, selected.passed) if failed else []
    clusters = cluster(
        failed, passed, lambda texts: similarity.embedder.embed(texts, similarity.redactor.text)
    )
    with access.write() as ctx:
        if _placed(ctx) != placed:  # A reviewer moved some meanwhile, and the next pass starts from that.
            return []
        clusters = [one for one in clusters if not _meanwhile_erased(ctx, one)]
        stored = store_groups(ctx, clusters)
        recount(ctx)
        due = []
        for alike, (group, joined) in zip(clusters, stored, strict=True):
            if alike.answer and awaits_reflection(group):
                due.append((group, alike))
            elif alike.answer and joined and group.reflected_runs:
                new = [case for case in alike.cases if case.row.key in joined]
                findings.cite_more(ctx, group, [Evidence(run_id=one.row.id) for one in new])
    return [finding for group, alike in due for finding in _propose_rule(access, group, alike)]


def _placed(ctx: Context) -> set[int]:
    return {one.run_key for one in memberships(ctx, GroupRunRow.placed_by != "")}


def _propose_rule(access: Access, group: Group, alike: Cluster) -> list[MinedAdvice]:
    with findings.weighing(access, [rule_for(group, alike)], lambda *_: flaw_of(alike)) as (ctx, weighed):
        current = get_group(ctx, group.key)
        if not awaits_reflection(current) or _meanwhile_erased(ctx, alike):
            return []
        current.reflected_runs, current.error = current.runs, ""
        return findings.carry_out(ctx, current, weighed)


def _meanwhile_erased(ctx: Context, alike: Cluster) -> bool:
    return bool(erased_among(ctx, (case.row.id for case in alike.cases + alike.successes)))
