"""One pass of mining: group the latest failures, and reflect on the groups that are new or have changed."""

from collections.abc import Callable
from dataclasses import dataclass

from core.base import history
from core.base.text import digest
from core.base.workspace import Access, Context
from core.guidance.similarity import Similarity
from core.llm.failures import ModelError
from core.mining import findings
from core.mining.findings import MinedAdvice
from core.mining.grouping import Cluster, cluster
from core.mining.groups import Group, awaits_reflection, get_group, list_groups, store_groups
from core.mining.library.pairs import find_pairs
from core.mining.records import records_of
from core.mining.reflection import Reflection, reflect
from core.mining.selection import Selected, cases_of, select_runs
from core.mining.settings import Mining
from core.mining.skills import propose_skills
from core.proposals.model import Evidence
from core.proposals.store import last_change
from core.runs.erasing import erased_among
from core.runs.redaction import Redactor
from db.columns import now
from db.tables.mining import MiningRow


@dataclass(frozen=True)
class Report:
    """What one pass of mining did.

    `proposed`, `merged` and `skills` are ids of proposals. `errors` are why groups still wait.
    """

    groups: int
    counts: dict[str, int]
    proposed: list[str]
    merged: list[str]
    skills: list[str]
    dropped: list[MinedAdvice]
    errors: list[ModelError]


def learn(access: Access, go_on: Callable[[], bool] = lambda: True) -> Report:
    """Run one pass of mining.

    Each group commits as it ends, so a pass that is cut short loses one call at most.
    """
    found: list[MinedAdvice] = []
    errors: list[ModelError] = []
    for group, alike in _regroup(access):
        if not go_on():
            break
        try:
            found += _reflect_on(access, group, alike)
        except ModelError as error:
            errors.append(error)
            with access.write() as ctx:
                get_group(ctx, group.key).error = str(error)
            # Without a model, groups whose corrections agree can still yield their rule.
            if error.stops_batch and error.kind != "no endpoint":
                break
    find_pairs(access)
    skills = [revision.id for revision in propose_skills(access)]
    proposed, merged = (
        [str(one.proposal_id) for one in found if one.fate == f] for f in ("proposed", "merged")
    )
    dropped = [one for one in found if one.fate == "dropped"]
    with access.write() as ctx:
        if found:
            summary = f"Mining proposed {len(proposed)}, merged {len(merged)} and dropped {len(dropped)}"
            history.record(ctx, "failures", "", "mined", summary)
        groups = sum(group.fault == "agent" for group in list_groups(ctx))
        counts = ctx.session.get_one(MiningRow, ctx.project_key).counts
    return Report(groups, counts, proposed, merged, skills, dropped, errors)


def last_pass(ctx: Context) -> MiningRow | None:
    return ctx.session.get(MiningRow, ctx.project_key)


def _regroup(access: Access) -> list[tuple[Group, Cluster]]:
    """Group the latest failures, and return the groups that await reflection.

    If the runs are as they were, nothing is read or embedded.
    """
    with access.read() as ctx:
        selected, similarity = select_runs(ctx, Mining.load(ctx)), Similarity.of(ctx)
        fingerprint, last = _fingerprint(selected, similarity.embedder.space), last_pass(ctx)
        idle = last and last.digest == fingerprint and not any(map(awaits_reflection, list_groups(ctx)))
        failed = [] if idle else cases_of(ctx, selected.failed, selected.corrections, selected.comments)
        passed = cases_of(ctx, selected.passed) if failed else []
    clusters = cluster(
        failed, passed, lambda texts: similarity.embedder.embed(texts, similarity.redactor.text)
    )
    with access.write() as ctx:
        if idle:
            ctx.session.get_one(MiningRow, ctx.project_key).at = now()
            return []
        clusters = [one for one in clusters if not _meanwhile_erased(ctx, one)]
        stored = store_groups(ctx, clusters)
        for alike, (group, joined) in zip(clusters, stored, strict=True):
            if joined and group.reflected_runs and not awaits_reflection(group):
                new = [case for case in alike.cases if case.row.key in joined]
                findings.cite_more(
                    ctx, group, [Evidence(run_id=one.row.id, step=one.symptom.step) for one in new]
                )
        counts = _counts(selected, clusters)
        ctx.session.merge(MiningRow(project_key=ctx.project_key, at=now(), digest=fingerprint, counts=counts))
        return [
            (group, alike)
            for alike, (group, _) in zip(clusters, stored, strict=True)
            if awaits_reflection(group)
        ]


def _reflect_on(access: Access, group: Group, alike: Cluster) -> list[MinedAdvice]:
    with access.read() as ctx:
        records = records_of(ctx, alike)
    reflection = reflect(access, group, records)
    while True:
        with access.read() as ctx:
            change = last_change(ctx)
        verdicts = findings.weigh(access, group, records, reflection.candidates)
        with access.write() as ctx:
            current = get_group(ctx, group.key)
            # Meanwhile another pass reflected on it, a reviewer corrected it, or its customer was forgotten.
            if (
                not awaits_reflection(current)
                or _basis(current) != _basis(group)
                or _meanwhile_erased(ctx, alike)
            ):
                return []
            if last_change(ctx) == change:
                _conclude(ctx, current, reflection)
                return findings.carry_out(ctx, current, verdicts)


def _basis(group: Group) -> tuple[str, str]:
    return group.cause, group.cause_status


def _conclude(ctx: Context, group: Group, reflection: Reflection) -> None:
    group.cause, group.fault = Redactor.of(ctx).text(reflection.cause), reflection.fault
    group.reflected_runs, group.error = group.runs, ""


def _meanwhile_erased(ctx: Context, alike: Cluster) -> bool:
    return bool(erased_among(ctx, (case.row.id for case in alike.cases + alike.successes)))


def _fingerprint(selected: Selected, space: str) -> str:
    failed = [
        (row.key, row.step_count, row.task_type, selected.corrections.get(row.id)) for row in selected.failed
    ]
    return digest([space, failed, [row.key for row in selected.passed], selected.left_out, selected.comments])


def _counts(selected: Selected, clusters: list[Cluster]) -> dict[str, int]:
    grouped, doubtful = sum(len(one.cases) for one in clusters), sum(len(one.left_out) for one in clusters)
    counts = {"failed": len(selected.failed), "grouped": grouped, "doubtful": doubtful}
    counts["alone"] = len(selected.failed) - grouped - doubtful
    return counts | {
        name: selected.left_out.get(name, 0) for name in ("excluded", "untrusted", "scored_well")
    }
