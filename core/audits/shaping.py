"""Labels that shaped a judge. It has seen their answers, so they say nothing of how good it is."""

from collections.abc import Iterable

from sqlmodel import select

from core.base.workspace import Context
from db.bulk import insert_rows
from db.tables.calibration import ShapingRow


def record_shaping(ctx: Context, judge: str, run_ids: Iterable[str]) -> None:
    """Keep these runs out of the judge's trust and of estimates that use it.

    Pass the whole side of a random split, and the runs that shaped the judge's forebears. Were only the
    disagreements passed, the labels that remain would flatter the judge.
    """
    new = set(run_ids) - shaping_runs(ctx, judge)
    rows = [{"project_key": ctx.project_key, "judge": judge, "run_id": run_id} for run_id in new]
    insert_rows(ctx.session, ShapingRow, rows)


def shaping_runs(ctx: Context, judge: str) -> frozenset[str]:
    query = select(ShapingRow.run_id).where(ShapingRow.project_key == ctx.project_key)
    return frozenset(ctx.session.exec(query.where(ShapingRow.judge == judge)))
