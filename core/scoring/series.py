"""Observations: the one value that counts for each run in each series, kept in step with the scores."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from sqlalchemy import ColumnElement, literal, null
from sqlmodel import col, delete, select

from core.base.workspace import Context
from core.runs.background import take_as_runs
from core.runs.turns import conversations_of, turn_ids
from core.runs.units import Unit, unit_name
from core.scoring.counting import consensus, latest, on_scale
from core.scoring.lookup import index_keys, of_indexed_runs
from core.scoring.scales import Dimension, dimensions
from db.bulk import chunks, insert_rows, table_of
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow, ScoreRow, SeriesRow

_SERIES = table_of(SeriesRow).c
# By run id, dimension, source and judge.
_Values = dict[tuple[str, str, str, str], float]


@dataclass(frozen=True)
class Series:
    key: int
    dimension: str
    source: str
    judge: str
    unit: str = "run"

    def __str__(self) -> str:
        """Who did the scoring, to follow "scored by"."""
        names = {"environment": "the environment", "human": "people", "customer": "customers"}
        return names.get(self.source) or f"the judge {self.judge}".strip()


def all_series(ctx: Context, dimension: str | None = None, *, unit: Unit | None = None) -> list[Series]:
    """The series of one unit, by default the project's, oldest first. `dimension` narrows them."""
    narrowed = [] if dimension is None else [_SERIES.dimension == dimension]
    return _series(ctx, _SERIES.unit == (unit or unit_name(ctx)), *narrowed)


def _series(ctx: Context, *conditions: ColumnElement[bool]) -> list[Series]:
    query = select(*_SERIES["key", "dimension", "source", "judge", "unit"]).order_by(_SERIES.key)
    return [
        *starmap(Series, ctx.session.exec(query.where(_SERIES.project_key == ctx.project_key, *conditions)))
    ]


def values_in(ctx: Context, series: Series, run_keys: Iterable[int]) -> dict[int, float]:
    """These runs' values in the series, by run key. A run without a score is absent."""
    query = select(ObservationRow.run_key, ObservationRow.value)
    query = query.where(ObservationRow.series_key == series.key)
    return {
        key: value
        for keys in chunks(run_keys)
        for key, value in ctx.session.exec(query.where(col(ObservationRow.run_key).in_(keys)))
    }


def value_of_run(series: Series | None) -> ColumnElement[Any]:
    """The run's value in the series, as a column for a query on `RunRow`. NULL where it has no score."""
    if series is None:
        return null()
    value = select(ObservationRow.value).where(ObservationRow.run_key == RunRow.key)
    return value.where(ObservationRow.series_key == series.key).scalar_subquery()


def refresh_observations(ctx: Context, run_keys: Mapping[str, int]) -> None:
    """Recompute the observations of these runs, given by id, and of the conversations that they are in.

    Call it after they or their scores have changed. Trial runs are in no series, and nor are scores
    that are off their scale.
    """
    for some in chunks({**run_keys, **dict(conversations_of(ctx, run_keys).values())}.items()):
        key_of, turns = dict(some), turn_ids(ctx, dict(some))
        stored = _run_level_scores(ctx, key_of | index_keys(ctx, turns))
        if not (
            scored := {
                key_of[one] for s in stored for one in (s.run_id, turns.get(s.run_id)) if one in key_of
            }
        ):
            continue
        runs = _outside_trials(ctx, scored)
        names, judges = (
            {score.dimension for score in stored},
            {one.rater for one in stored if one.source == "judge"},
        )
        keys = _SeriesKeys(ctx, _SERIES.dimension.in_(names), _SERIES.judge.in_({"", *judges}))
        known, unit = dimensions(ctx, names), unit_name(ctx)
        values = _values(latest(on_scale(stored, known)))
        rows = [
            {"run_key": run.key, "series_key": keys[*name, its], "value": value, "started_at": run.started_at}
            for (run_id, *name), value in (_worst_turns(values, turns, known) | values).items()
            if (run := runs.get(run_id))
            for its in sorted(_units(run, unit))
        ]
        ctx.session.exec(delete(ObservationRow).where(col(ObservationRow.run_key).in_(scored)))
        insert_rows(ctx.session, ObservationRow, rows)


def observe_lone_runs(ctx: Context) -> None:
    """Give the series of conversations the runs that are in none, as a project begins to count them."""
    keys, seen = _SeriesKeys(ctx), table_of(ObservationRow)
    of_conversations = [series.key for series in all_series(ctx, unit="conversation")]
    its_row = select(RunRow.key).where(RunRow.key == seen.c.run_key, RunRow.sent())
    ctx.session.exec(seen.delete().where(seen.c.series_key.in_(of_conversations), its_row.exists()))
    for series in all_series(ctx, unit="run"):
        lone = seen.select().where(seen.c.series_key == series.key, its_row.where(RunRow.in_unit()).exists())
        if ctx.session.connection().execute(lone.limit(1)).first():
            key = literal(keys[series.dimension, series.source, series.judge, "conversation"])
            copied = lone.with_only_columns(seen.c.run_key, key, seen.c.value, seen.c.started_at)
            ctx.session.exec(
                seen.insert().from_select(["run_key", "series_key", "value", "started_at"], copied)
            )


class _SeriesKeys(dict[tuple[str, ...], int]):
    """The keys of series by dimension, source, judge and unit. Asking for a new one starts it."""

    def __init__(self, ctx: Context, *among: ColumnElement[bool]) -> None:
        super().__init__(
            {(one.dimension, one.source, one.judge, one.unit): one.key for one in _series(ctx, *among)}
        )
        self._ctx = ctx

    def __missing__(self, name: tuple[str, ...]) -> int:
        fields: dict[str, Any] = dict(zip(("dimension", "source", "judge", "unit"), name, strict=True))
        row = SeriesRow(project_key=self._ctx.project_key, **fields)
        self._ctx.session.add(row)
        self._ctx.session.flush()
        return self.setdefault(name, row.key)


def _values(scores: Iterable[ScoreRow]) -> _Values:
    groups: defaultdict[tuple[str, str, str, str], list[ScoreRow]] = defaultdict(list)
    for score in scores:
        judge = score.rater if score.source == "judge" else ""
        groups[score.run_id, score.dimension, score.source, judge].append(score)
    return {name: consensus(own) for name, own in groups.items()}


def _worst_turns(values: _Values, turns: Mapping[str, str], known: Mapping[str, Dimension]) -> _Values:
    """What conversations take from their turns: the worst that the environment or a customer gave one.

    People and judges are asked about the whole, since a good turn says little of the rest.
    """
    worst: _Values = {}
    for (run_id, dimension, source, judge), value in values.items():
        if run_id in turns and source in ("environment", "customer"):
            name = turns[run_id], dimension, source, judge
            worse = min if dimension not in known or known[dimension].scale.higher_is_better else max
            worst[name] = worse(value, worst.get(name, value))
    return worst


def _units(run: Any, counted: Unit) -> set[Unit]:
    """The units in whose series a row stands. A run in no conversation stands for one of a single turn."""
    if run.turns is not None:
        return {"conversation"} if run.turns else set()
    return {"run"} if run.other_unit else {"run", counted}


def _run_level_scores(ctx: Context, run_keys: Mapping[str, int]) -> Sequence[Any]:
    # Plain rows with a score's fields, since building ORM objects would double the cost of an import.
    scores = table_of(ScoreRow)
    query = scores.select().where(of_indexed_runs(ctx, run_keys), scores.c.step.is_(None))
    return ctx.session.connection().execute(query).all()


def _outside_trials(ctx: Context, run_keys: Collection[int]) -> dict[str, Any]:
    runs = table_of(RunRow).c
    query = select(*runs["id", "key", "started_at", "set_aside", "turns", "other_unit"])
    rows = ctx.session.connection().execute(query.where(runs.key.in_(run_keys), runs.origin != "trial")).all()
    # Whoever scored a background trace took it for a run.
    if background := [row.key for row in rows if row.set_aside is not None]:
        take_as_runs(ctx, background)
    return {row.id: row for row in rows}
