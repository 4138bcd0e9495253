"""Finding a run's scores.

Run ids come in no order, so an index by them costs a page's write for each score once it is large.
Scores are indexed by their run's key, which rises, and only those that came before their run by its id.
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
_INDEXED, _RUNS = _SCORES.alias("indexed"), table_of(RunRow).alias("scored")


def index_keys(ctx: Context, run_ids: Iterable[str]) -> dict[str, int]:
    """The value of `filed_under` for a new score of each of these runs."""
    found = dict.fromkeys(run_ids, AHEAD_OF_RUN)
    stored = select(_RUNS.c.id, _RUNS.c.key).where(_RUNS.c.project_key == ctx.project_key)
    for ids in chunks(list(found)):
        found.update(ctx.session.connection().execute(stored.where(_RUNS.c.id.in_(ids))).all())
    return found


def of_runs(ctx: Context, run_ids: Collection[str]) -> ColumnElement[bool]:
    """The condition for these runs' scores.

    It names the project: saying so again would mislead SQLite's planner.
    """
    keys = select(_RUNS.c.key).where(_RUNS.c.project_key == ctx.project_key, _RUNS.c.id.in_(run_ids))
    return _indexed(ctx, run_ids, keys)


def of_indexed_runs(ctx: Context, key_of: Mapping[str, int]) -> ColumnElement[bool]:
    """The condition of `of_runs`, without looking the runs up again."""
    return _indexed(ctx, list(key_of), [key for key in key_of.values() if key != AHEAD_OF_RUN])


def _indexed(ctx: Context, run_ids: Collection[str], keys: Any) -> ColumnElement[bool]:
    indexed = select(_INDEXED.c.key).where(_INDEXED.c.project_key == ctx.project_key)
    early = indexed.where(_INDEXED.c.filed_under == AHEAD_OF_RUN, _INDEXED.c.run_id.in_(run_ids))
    return col(ScoreRow.key).in_(union_all(early, indexed.where(_INDEXED.c.filed_under.in_(keys))))


def of_run(ctx: Context, run_id: Any) -> ColumnElement[bool]:
    """The condition for the scores of the run in the column `run_id`."""
    key = select(_RUNS.c.key).where(_RUNS.c.project_key == ctx.project_key, _RUNS.c.id == run_id)
    place = _SCORES.c.filed_under.in_([AHEAD_OF_RUN, key.correlate_except(_RUNS).scalar_subquery()])
    return and_(_SCORES.c.project_key == ctx.project_key, place, _SCORES.c.run_id == run_id)
