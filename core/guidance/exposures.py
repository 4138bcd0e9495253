"""What each run was given, and what was withheld from it, copied from the log when the run arrives."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlmodel import col, delete

from core.base.workspace import Context
from core.runs.store import Stored
from db.bulk import chunks, insert_rows, table_of
from db.tables.guidance import CaseUseRow, ExposureRow, GuidanceRow


def record_exposures(ctx: Context, changed: Iterable[Stored]) -> None:
    guided = [stored for stored in changed if stored.run.guidance_ids and stored.run.origin != "trial"]
    if not guided:
        return
    calls = _calls(ctx, {call_id for stored in guided for call_id in stored.run.guidance_ids or ()})
    exposures: list[dict[str, Any]] = []
    uses: list[dict[str, Any]] = []
    for stored in guided:
        own = [calls[name] for name in stored.run.guidance_ids or () if name in calls]
        exposures += _exposures(stored.key, sorted(own, key=lambda call: call.key))
        uses += ({"case_key": key, "run_key": stored.key} for key in {k for call in own for k in call.cases})
    for keys in chunks(stored.key for stored in guided if stored.before):
        ctx.session.exec(delete(ExposureRow).where(col(ExposureRow.run_key).in_(keys)))
        ctx.session.exec(delete(CaseUseRow).where(col(CaseUseRow.run_key).in_(keys)))
    insert_rows(ctx.session, ExposureRow, exposures)
    insert_rows(ctx.session, CaseUseRow, uses)


def _calls(ctx: Context, call_ids: set[str]) -> dict[str, Any]:
    # Plain rows, since ORM objects would slow an import down.
    query = table_of(GuidanceRow).select().where(col(GuidanceRow.project_key) == ctx.project_key)
    return {
        call.id: call
        for ids in chunks(call_ids)
        for call in ctx.session.connection().execute(query.where(col(GuidanceRow.id).in_(ids)))
    }


def _exposures(run_key: int, calls: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """A row for each revision that the run's calls retrieved.

    The first call that retrieved a revision decides the run's side. Later ones may follow from it.
    """
    seen: set[int] = set()
    for call in calls:
        for key in {*call.given, *call.withheld} - seen:
            seen.add(key)
            draw = {"withheld": key in call.withheld, "share": call.withheld_share, "unit": call.draw_unit}
            yield {"revision_key": key, "run_key": run_key, **draw}
