"""The pass rate over time, from one source."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta

from sqlalchemy import case, func
from sqlmodel import col, select

from core.audits.source import choose_series
from core.base.workspace import Context
from core.policies import versions
from core.scoring.scales import Dimension, primary_dimension
from core.scoring.series import Series
from core.stats.intervals import Estimate, mean_estimate, wilson
from core.stats.windows import sliding_means
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

WINDOW = 50
_DAYS_SHOWN = 56
_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_FEWEST_DAYS = 3
_MOST_RUNS_READ = 3000


@dataclass(frozen=True)
class Point:
    """A day, or the number of the last run in a sliding window."""

    at: datetime | int
    rate: Estimate


@dataclass(frozen=True)
class Trend:
    """The weeks end with the latest scored run, which in imported data may be long ago."""

    dimension: Dimension
    series: Series
    until: datetime
    this_week: Estimate
    week_before: Estimate
    daily: bool
    points: list[Point]
    releases: list[versions.Listed]


def success_trend(ctx: Context) -> Trend | None:
    dimension = primary_dimension(ctx)
    series = choose_series(ctx, dimension.name)
    if series is None:
        return None
    newest = select(func.max(ObservationRow.started_at)).where(ObservationRow.series_key == series.key)
    last = ctx.session.exec(newest).one()
    if last is None:
        return None
    end, mark = datetime.combine(last.date(), time(), UTC) + _DAY, dimension.scale.pass_mark
    start = end - _DAYS_SHOWN * _DAY
    days = [
        Point(day, _on_day(ctx, series, mark, day)) for day in (start + n * _DAY for n in range(_DAYS_SHOWN))
    ]
    points = [point for point in days if point.rate.n]
    daily = len(points) >= _FEWEST_DAYS
    if not daily:
        passes, clusters = _latest(ctx, series, mark, start, end)
        windows = sliding_means(passes, WINDOW, bounds=(0, 1), clusters=clusters)
        points = [Point(window.last + 1, window.mean) for window in windows]
    this_week, week_before = (
        mean_estimate(passes, bounds=(0, 1), clusters=clusters)
        for passes, clusters in (
            _latest(ctx, series, mark, until - _WEEK, until) for until in (end, end - _WEEK)
        )
    )
    releases = [one for one in versions.listing(ctx) if one.state != "imported" and start <= one.since < end]
    return Trend(dimension, series, last, this_week, week_before, daily, points, releases)


def _on_day(ctx: Context, series: Series, mark: float, day: datetime) -> Estimate:
    # A range of the index for each day is several times quicker than grouping, which sorts.
    counts = select(func.count(case((col(ObservationRow.value) >= mark, 1))), func.count())
    began = col(ObservationRow.started_at)
    passed, runs = ctx.session.exec(
        counts.where(ObservationRow.series_key == series.key, began >= day, began < day + _DAY)
    ).one()
    return wilson(passed, runs)


def _latest(
    ctx: Context, series: Series, mark: float, since: datetime, until: datetime
) -> tuple[list[float], list[str | int]]:
    """Oldest first: whether each run passed, and its cluster."""
    began = col(ObservationRow.started_at)
    query = select(ObservationRow.value, RunRow.conversation_id, RunRow.key)
    query = query.join(RunRow, col(RunRow.key) == ObservationRow.run_key)
    query = query.where(ObservationRow.series_key == series.key, began >= since, began < until)
    # The index orders runs of one moment by value, which would draw all the failures first.
    newest = query.order_by(began.desc(), col(ObservationRow.run_key).desc()).limit(_MOST_RUNS_READ)
    rows = ctx.session.exec(newest).all()[::-1]
    return [float(value >= mark) for value, _, _ in rows], [chat or key for _, chat, key in rows]
