"""How much traffic a pass stood for, by week and version, so that a cause's count can become a rate."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Self

from pydantic import BaseModel
from sqlmodel import col, func, or_, select

from core.base.workspace import Context
from core.mining.selection import Selected
from core.runs.arrivals import newest_run
from core.runs.exclusions import excluded
from core.scoring.series import value_of_run
from db.columns import now
from db.tables.mining import MiningRow
from db.tables.runs import RunRow

WEEKS = 8
WEEK = timedelta(days=7)


class Cell(BaseModel, frozen=True):
    """One version's runs in one week. `back` counts weeks from the last, and `WEEKS` is all before them."""

    back: int
    version: str | None
    runs: int
    failed: int
    looked_at: int


class Traffic(BaseModel, frozen=True):
    until: datetime
    cells: list[Cell] = []

    @classmethod
    def of_last_pass(cls, ctx: Context) -> Self:
        last = ctx.session.get(MiningRow, ctx.project_key)
        return cls.model_validate(last.traffic) if last and last.traffic else cls(until=_until(ctx))

    @classmethod
    def count(cls, ctx: Context, selected: Selected, looked_at: Collection[int], *, whole: bool) -> Self:
        """Unless it has the `whole` of the failures, only the runs since the oldest of them count."""
        empty, failed = cls(until=_until(ctx)), selected.failed
        started = col(RunRow.started_at)
        query = select(RunRow.version, func.count()).group_by(col(RunRow.version))
        query = query.where(RunRow.project_key == ctx.project_key, RunRow.counted(), RunRow.whole())
        query = query.where(~excluded(ctx), *([] if whole else [started >= failed[-1].started_at]))
        if selected.scored_by:  # A run that has no score yet is not a success.
            query = query.where(or_(*(value_of_run(one).is_not(None) for one in selected.scored_by)))
        places = {row.key: (empty.back(row.started_at), row.version) for row in failed}
        failures, seen = Counter(places.values()), Counter(places[key] for key in looked_at if key in places)
        cells = []
        for back in range(WEEKS + 1):
            within = [started <= empty.until - WEEK * back] if back else []
            within += [started > empty.until - WEEK * (back + 1)] if back < WEEKS else []
            cells += [
                Cell(back=back, version=version, runs=runs, failed=failures[at], looked_at=seen[at])
                for version, runs in ctx.session.exec(query.where(*within))
                for at in [(back, version)]
            ]
        return cls(until=empty.until, cells=cells)

    def back(self, started_at: datetime) -> int:
        return min(max((self.until - started_at) // WEEK, 0), WEEKS)


def stood_for(cells: Iterable[Cell]) -> float:
    """How many runs the failures that were looked at stand for: all of them, unless a sample was read."""
    cells = list(cells)
    runs, failed = sum(cell.runs for cell in cells), sum(cell.failed for cell in cells)
    return runs * sum(cell.looked_at for cell in cells) / failed if failed else runs


def _until(ctx: Context) -> datetime:
    newest = newest_run(ctx)
    return min(newest.started_at, now()) if newest else now()
