"""Finding a run's scores.

Run ids come in no order, so an index by them costs a page's write for each score once it is large.
Scores are filed under their run's key, which rises, and only those that came before their run by its id.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import ColumnElement, and_, select, union_all
from sqlmodel import col

from core.base.workspace import Context
from db.bulk import chunks, table_of
from db.tables.runs import RunRow
from db.tables.scoring import AHEAD_OF_RUN, ScoreRow

_SCORES = table_of(ScoreRow)
# Aliased, so that a query's own tables are never taken for these.
_FILED, _RUNS = _SCORES.alias("filed"), table_of(RunRow).alias("scored")


def places(ctx: Context, run_ids: Iterable[str]) -> dict[str, int]:
    """What a new score of each of these runs is filed under."""
    found = dict.fromkeys(run_ids, AHEAD_OF_RUN)
    stored = select(_RUNS.c.id, _RUNS.c.key).where(_RUNS.c.project_key == ctx.project_key)
    for ids in chunks(list(found)):
        found.update(ctx.session.connection().execute(stored.where(_RUNS.c.id.in_(ids))).all())
    return found


def of_runs(ctx: Context, run_ids: Collection[str]) -> ColumnElement[bool]:
    """True of these runs' scores. It names the project: saying so again would mislead SQLite's planner."""
    keys = select(_RUNS.c.key).where(_RUNS.c.project_key == ctx.project_key, _RUNS.c.id.in_(run_ids))
    return _filed(ctx, run_ids, keys)


def of_placed_runs(ctx: Context, place_of: Mapping[str, int]) -> ColumnElement[bool]:
    """As `of_runs`, without looking the runs up again."""
    return _filed(ctx, list(place_of), [place for place in place_of.values() if place != AHEAD_OF_RUN])


def _filed(ctx: Context, run_ids: Collection[str], keys: Any) -> ColumnElement[bool]:
    filed = select(_FILED.c.key).where(_FILED.c.project_key == ctx.project_key)
    early = filed.where(_FILED.c.filed_under == AHEAD_OF_RUN, _FILED.c.run_id.in_(run_ids))
    return col(ScoreRow.key).in_(union_all(early, filed.where(_FILED.c.filed_under.in_(keys))))


def of_run(ctx: Context, run_id: Any) -> ColumnElement[bool]:
    """True of the scores of the run in the column `run_id`."""
    key = select(_RUNS.c.key).where(_RUNS.c.project_key == ctx.project_key, _RUNS.c.id == run_id)
    place = _SCORES.c.filed_under.in_([AHEAD_OF_RUN, key.correlate_except(_RUNS).scalar_subquery()])
    return and_(_SCORES.c.project_key == ctx.project_key, place, _SCORES.c.run_id == run_id)
