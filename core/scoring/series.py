"""Observations: the one value that counts for each run in each series, kept in step with the scores."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, null
from sqlmodel import col, delete, select

from core.base.workspace import Context
from core.scoring.counting import consensus, latest
from core.scoring.filing import of_runs
from db.bulk import chunks, insert_rows, table_of
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow, ScoreRow, SeriesRow


@dataclass(frozen=True)
class Series:
    key: int
    dimension: str
    source: str
    judge: str

    def __str__(self) -> str:
        """Who did the scoring, to follow "scored by"."""
        names = {"environment": "the environment", "human": "people", "customer": "customers"}
        return names.get(self.source) or f"the judge {self.judge}".strip()


def all_series(ctx: Context, dimension: str | None = None) -> list[Series]:
    """Oldest first."""
    query = select(SeriesRow).where(SeriesRow.project_key == ctx.project_key).order_by(col(SeriesRow.key))
    rows = ctx.session.exec(query if dimension is None else query.where(SeriesRow.dimension == dimension))
    return [Series(row.key, row.dimension, row.source, row.judge) for row in rows]


def values_in(ctx: Context, series: Series, run_keys: Iterable[int]) -> dict[int, float]:
    """By run key. A run without a score is absent."""
    query = select(ObservationRow.run_key, ObservationRow.value)
    query = query.where(ObservationRow.series_key == series.key)
    return {
        key: value
        for keys in chunks(run_keys)
        for key, value in ctx.session.exec(query.where(col(ObservationRow.run_key).in_(keys)))
    }


def value_of_run(series: Series | None) -> ColumnElement[Any]:
    """A column for a query on `RunRow`. NULL where the run has no score."""
    if series is None:
        return null()
    value = select(ObservationRow.value).where(ObservationRow.run_key == RunRow.key)
    return value.where(ObservationRow.series_key == series.key).scalar_subquery()


def refresh_observations(ctx: Context, run_ids: Iterable[str]) -> None:
    """Call after these runs, or their scores, have changed. Trial runs stay out of every series."""
    keys = {(series.dimension, series.source, series.judge): series.key for series in all_series(ctx)}
    for ids in chunks(set(run_ids)):
        groups: defaultdict[tuple[int, Any, int], list[Any]] = defaultdict(list)
        stored = _run_level_scores(ctx, ids).all()
        counting: list[Any] = latest(score for score in stored if score.origin != "trial")
        for score in counting:
            name = (score.dimension, score.source, score.rater if score.source == "judge" else "")
            if name not in keys:
                keys[name] = _start_series(ctx, *name)
            groups[score.run_key, score.started_at, keys[name]].append(score)
        if run_keys := {score.run_key for score in stored}:
            ctx.session.exec(delete(ObservationRow).where(col(ObservationRow.run_key).in_(run_keys)))
            rows = [
                {"run_key": run_key, "series_key": series_key, "value": consensus(scores), "started_at": at}
                for (run_key, at, series_key), scores in groups.items()
            ]
            insert_rows(ctx.session, ObservationRow, rows)


def _run_level_scores(ctx: Context, run_ids: list[str]) -> Any:
    # Plain rows with a score's fields, since building ORM objects would double the cost of an import.
    scores, runs = table_of(ScoreRow), table_of(RunRow)
    same_run = (runs.c.project_key == scores.c.project_key) & (runs.c.id == scores.c.run_id)
    query = scores.select().add_columns(runs.c.key.label("run_key"), runs.c.started_at, runs.c.origin)
    query = query.join(runs, same_run).where(of_runs(ctx, run_ids), scores.c.step.is_(None))
    return ctx.session.connection().execute(query)


def _start_series(ctx: Context, dimension: str, source: str, judge: str) -> int:
    row = SeriesRow(project_key=ctx.project_key, dimension=dimension, source=source, judge=judge)
    ctx.session.add(row)
    ctx.session.flush()
    return row.key
