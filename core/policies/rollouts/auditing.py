"""The blind audits of a rollout that a judge scores, since a new version may fool the judge."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlmodel import col, select

from core.audits.drawing import new_seed, store_audit
from core.audits.plans import Plan as AuditPlan
from core.audits.population import Pick, Selection
from core.audits.store import Progress, items_of, progress_of_each
from core.base.workspace import Context
from core.policies.rollouts.evidence import Audited
from core.policies.rollouts.store import Rollout
from core.policies.rollouts.traffic import Assigned
from core.policies.samples import Metric
from core.runs.bodies import find_rows
from core.scoring.counting import consensus, latest, scores_of
from core.stats.corrected import Label, corrected_rate
from db.tables.audits import AuditRow


def audits_of(ctx: Context, rollout: Rollout) -> list[Progress]:
    """The rollout's audits, oldest first."""
    query = select(AuditRow).where(
        AuditRow.project_key == ctx.project_key, AuditRow.rollout_key == rollout.key
    )
    return progress_of_each(ctx, ctx.session.exec(query.order_by(col(AuditRow.key))).all())


def read_audits(ctx: Context, audits: Sequence[Progress], runs: Assigned, metric: Metric) -> Audited:
    """What the finished audits say of each side. An open one is not read, lest it stop on luck."""
    finished = [one.audit for one in audits if one.status != "open"]
    drawn = _drawn(ctx, finished)
    audit_keys, by_run = {audit.key for audit in finished}, defaultdict(list)
    blind = (
        one
        for one in scores_of(ctx, drawn)
        if one.audit_key in audit_keys
        and one.dimension == metric.dimension
        and (one.blind or one.adjudication)
    )
    for label in latest(one for one in blind if metric.scale.spans(one.value)):
        by_run[drawn[label.run_id]].append(label)
    scored, sides = ~np.isnan(runs.score), []
    for side in (scored & ~runs.traffic.in_b, scored & runs.traffic.in_b):
        places = np.flatnonzero(side & np.isin(runs.key, list(by_run)))
        labels = [Label(consensus(by_run[runs.key[place]]), runs.score[place], 1) for place in places]
        sides.append(corrected_rate(labels, runs.score[side], bounds=metric.bounds))
    of_new = np.isin(runs.key, list(drawn.values()))[scored & runs.traffic.in_b].sum()
    unlabelled = float(1 - sides[1].corrected.n / of_new) if of_new else 0
    return Audited(sides[0], sides[1], len(audits), len(finished) < len(audits), unlabelled)


def draw_audit(ctx: Context, rollout: Rollout, runs: Assigned, dimension: str) -> AuditRow:
    """Draw as many scored runs from one side as from the other, leaving out those of earlier audits."""
    earlier = _drawn(ctx, [one.audit for one in audits_of(ctx, rollout)]).values()
    fresh = ~np.isnan(runs.score) & ~np.isin(runs.key, list(earlier))
    seed = new_seed()
    rng, picks = np.random.default_rng(seed), []
    for label, side in ((rollout.against, ~runs.traffic.in_b), (rollout.label, runs.traffic.in_b)):
        keys = runs.key[fresh & side]
        chosen = rng.permutation(keys)[: rollout.plan.audit_runs // 2].tolist()
        picks += [Pick(key, len(chosen) / len(keys), f"version: {label}") for key in chosen]
    # An item's place must not tell the reviewer its side.
    selection = Selection([picks[place] for place in rng.permutation(len(picks))], int(fresh.sum()))
    plan = AuditPlan(size=rollout.plan.audit_runs, dimensions=[dimension], since=rollout.stages[0].at)
    return store_audit(ctx, plan, selection, seed, rollout_key=rollout.key)


def _drawn(ctx: Context, audits: Sequence[AuditRow]) -> dict[str, int]:
    """The keys of these audits' runs, by id."""
    rows = find_rows(ctx, (item.run_id for audit in audits for item in items_of(ctx, audit)))
    return {run_id: row.key for run_id, row in rows.items()}
