"""The runs that a judge was trained on. It has seen their labels, so they say nothing of how good it is."""

from collections.abc import Iterable

from sqlmodel import select

from core.base.workspace import Context
from db.bulk import insert_rows
from db.tables.calibration import TrainingRunRow


def record_training_runs(ctx: Context, judge: str, run_ids: Iterable[str]) -> None:
    """Keep these runs out of the judge's trust and of estimates that use it.

    Pass the whole side of a random split, and the runs that trained its earlier versions. Were only the
    disagreements passed, the labels that remain would flatter the judge.
    """
    new = set(run_ids) - training_runs(ctx, judge)
    rows = [{"project_key": ctx.project_key, "judge": judge, "run_id": run_id} for run_id in new]
    insert_rows(ctx.session, TrainingRunRow, rows)


def training_runs(ctx: Context, judge: str) -> frozenset[str]:
    query = select(TrainingRunRow.run_id).where(TrainingRunRow.project_key == ctx.project_key)
    return frozenset(ctx.session.exec(query.where(TrainingRunRow.judge == judge)))
