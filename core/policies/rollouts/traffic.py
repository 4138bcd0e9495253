"""The runs that a rollout assigned, as columns. No other run has a say in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import and_, select

from core.base.workspace import Context
from core.policies.ratings import good_or_bad
from core.policies.rollouts.evidence import Observed
from core.policies.rollouts.store import Rollout
from core.runs.exclusions import excluded
from core.scoring.feedback import rating_scale, rating_series
from core.scoring.series import Series, value_of_run
from core.stats.arrays import codes
from core.stats.contrast import Traffic
from db.bulk import table_of
from db.columns import now
from db.tables.guidance import GuidanceRow
from db.tables.runs import RunRow

MOST_RUNS = 200_000


@dataclass(frozen=True)
class Assigned(Observed):
    """The runs that a rollout assigned. `at` is when each run got its version."""

    key: NDArray[np.int64]
    at: list[datetime]
    model: NDArray[np.object_]
    excluded: int
    unassigned: int
    capped: bool


def load_assigned(ctx: Context, rollout: Rollout, series: Series | None) -> Assigned:
    ratings = rating_series(ctx) if rollout.plan.ratings else None
    rows = _runs_since_start(ctx, rollout, series, ratings)
    stages = {stage.key: number for number, stage in enumerate(rollout.stages)}

    def as_assigned(row: Any) -> bool:
        label = rollout.label if row.version_key == rollout.version_key else rollout.baseline
        # With no version to serve, the baseline's runs may carry the agent's own label.
        return row.rollout_stage_key in stages and (label is None or row.version in (None, label))

    assigned = [*filter(as_assigned, rows)]
    kept = sorted(
        (row for row in assigned if not row.excluded), key=lambda row: (row.rollout_stage_key, row.at)
    )
    settled = now() - timedelta(hours=rollout.plan.wait_hours) if rollout.plan.wait_hours else None
    traffic = Traffic(
        np.array([row.version_key == rollout.version_key for row in kept], bool),
        codes([row.rollout_unit for row in kept]).astype(np.int64),
        np.array([stages[row.rollout_stage_key] for row in kept], np.int64),
    )
    # A rating counts as soon as it comes, however late, and in the stage in which its run was assigned.
    rating = np.array([row.rating for row in kept], float)
    rating = good_or_bad(rating, rating_scale(ctx, ratings)) if ratings else rating
    return Assigned(
        traffic,
        key=np.array([row.key for row in kept], np.int64),
        at=[row.at for row in kept],
        score=np.array([None if settled and row.at > settled else row.score for row in kept], float),
        crashed=np.array([row.crashed for row in kept], float),
        duration_s=np.array([row.duration_s for row in kept], float),
        cost_usd=np.array([row.cost_usd for row in kept], float),
        task_type=np.array([row.task_type for row in kept], object),
        model=np.array([row.model for row in kept], object),
        rating=rating if rollout.plan.ratings else None,
        excluded=len(assigned) - len(kept),
        unassigned=len(rows) - len(assigned),
        capped=len(rows) == MOST_RUNS,
    )


def _runs_since_start(
    ctx: Context, rollout: Rollout, series: Series | None, ratings: Series | None
) -> Sequence[Any]:
    runs, calls = table_of(RunRow), table_of(GuidanceRow)
    query = select(
        *runs.c["key", "version", "task_type", "model", "crashed", "duration_s", "cost_usd"],
        *calls.c["rollout_stage_key", "rollout_unit", "version_key", "at"],
        value_of_run(series).label("score"),
        value_of_run(ratings).label("rating"),
        excluded(ctx).label("excluded"),
    )
    its_call = and_(calls.c.project_key == ctx.project_key, calls.c.id == runs.c.guidance_id)
    # Adding zero keeps the search to the range of keys, away from the project's earlier runs.
    query = query.outerjoin_from(runs, calls, its_call).where(
        runs.c.project_key + 0 == ctx.project_key,
        runs.c.key > rollout.after_run_key,
        RunRow.counted(),
    )
    return ctx.session.connection().execute(query.order_by(runs.c.key.desc()).limit(MOST_RUNS)).all()[::-1]
