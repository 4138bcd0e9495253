"""The pass rate over time, from one source."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from sqlalchemy import case, func
from sqlmodel import col, select

from core.audits.source import caveat_on, choose_series
from core.base.workspace import Context
from core.policies import versions
from core.runs.exclusions import Exclusion, active
from core.scoring.scales import Dimension, Scale, primary_dimension
from core.scoring.series import Series
from core.stats.intervals import Estimate, clustered_rate, wilson
from core.stats.windows import sliding_means
from db.columns import now
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

WINDOW = 50
_DAY = timedelta(days=1)
_LEAST_DAYS, _MOST_DAYS = 14, 56
_FEWEST_DAILY_POINTS = 3
_MOST_RUNS_COUNTED, _MOST_RUNS_READ = 250_000, 1000


class _Day(NamedTuple):
    start: datetime
    passed: int
    runs: int


@dataclass(frozen=True)
class Point:
    """The pass rate at one point: a day, or the number of the last run in a sliding window."""

    at: datetime | int
    rate: Estimate


@dataclass(frozen=True)
class Trend:
    """The pass rate over time, with the releases and exclusions to mark on it.

    The weeks end with the latest scored run, which in imported data may be long ago.
    """

    dimension: Dimension
    series: Series
    caveat: str
    until: datetime
    this_week: Estimate
    week_before: Estimate
    daily: bool
    points: list[Point]
    releases: list[versions.Listed]
    exclusions: list[Exclusion]


def success_trend(ctx: Context) -> Trend | None:
    dimension = primary_dimension(ctx)
    series = choose_series(ctx, dimension.name)
    if series is None:
        return None
    newest = select(func.max(ObservationRow.started_at)).where(ObservationRow.series_key == series.key)
    last = ctx.session.exec(newest).one()
    if last is None:
        return None
    end, scale = datetime.combine(last.date(), time(), UTC) + _DAY, dimension.scale
    days = _days_before(ctx, series, scale, end)
    start = days[0].start
    points = [Point(day.start, wilson(day.passed, day.runs)) for day in days if day.runs]
    daily = len(points) >= _FEWEST_DAILY_POINTS
    if not daily:
        passes, clusters = _latest(ctx, series, scale, start, end)
        windows = sliding_means(passes, WINDOW, bounds=(0, 1), clusters=clusters)
        points = [Point(window.last + 1, window.mean) for window in windows]
    this_week, week_before = (_week(ctx, series, scale, week) for week in (days[-7:], days[-14:-7]))
    releases = [one for one in versions.listing(ctx) if one.state != "imported" and start <= one.since < end]
    caveat = caveat_on(ctx, series)
    return Trend(
        dimension, series, caveat, last, this_week, week_before, daily, points, releases, active(ctx)
    )


@dataclass(frozen=True)
class Latest:
    series: Series
    rate: Estimate


def latest_pass_rate(ctx: Context) -> Latest | None:
    """The pass rate over the latest thousand scored runs of the last 24 hours."""
    dimension = primary_dimension(ctx)
    if (series := choose_series(ctx, dimension.name)) is None:
        return None
    passes, clusters = _latest(ctx, series, dimension.scale, now() - _DAY, now())
    return Latest(series, clustered_rate(int(sum(passes)), len(passes), passes, clusters))


def count_passes(
    ctx: Context, series: Series, scale: Scale, since: datetime, until: datetime
) -> tuple[int, int]:
    """How many runs of a period passed, and how many were scored."""
    began = col(ObservationRow.started_at)
    counts = select(func.count(case((scale.passing(col(ObservationRow.value)), 1))), func.count())
    passed, scored = ctx.session.exec(
        counts.where(ObservationRow.series_key == series.key, began >= since, began < until)
    ).one()
    return passed, scored


def rate_of_counts(
    ctx: Context, series: Series, scale: Scale, since: datetime, until: datetime, counts: tuple[int, int]
) -> Estimate:
    """The rate of a period's `count_passes`. Its interval allows for runs of one task being alike."""
    return clustered_rate(*counts, *_latest(ctx, series, scale, since, until))


def _days_before(ctx: Context, series: Series, scale: Scale, end: datetime) -> list[_Day]:
    """Each day's counts up to `end`, oldest first.

    A busy project gets fewer days, so that they are counted as quickly.
    """
    # A range of the index for each day is several times quicker than grouping, which sorts.
    days: list[_Day] = []
    for start in (end - ago * _DAY for ago in range(1, _MOST_DAYS + 1)):
        days.append(_Day(start, *count_passes(ctx, series, scale, start, start + _DAY)))
        if len(days) >= _LEAST_DAYS and sum(day.runs for day in days) >= _MOST_RUNS_COUNTED:
            break
    return days[::-1]


def _week(ctx: Context, series: Series, scale: Scale, days: list[_Day]) -> Estimate:
    counts = sum(day.passed for day in days), sum(day.runs for day in days)
    return rate_of_counts(ctx, series, scale, days[0].start, days[-1].start + _DAY, counts)


def _latest(
    ctx: Context, series: Series, scale: Scale, since: datetime, until: datetime
) -> tuple[list[float], list[Hashable]]:
    """Whether each of the period's latest runs passed, and its conversation, else its task. Oldest first."""
    began = col(ObservationRow.started_at)
    query = select(ObservationRow.value, RunRow.conversation_id, RunRow.task_type, RunRow.task_id)
    query = query.join(RunRow, col(RunRow.key) == ObservationRow.run_key)
    query = query.where(ObservationRow.series_key == series.key, began >= since, began < until)
    # The index orders runs of one moment by value, which would draw all the failures first.
    newest = query.order_by(began.desc(), col(ObservationRow.run_key).desc()).limit(_MOST_RUNS_READ)
    rows = ctx.session.exec(newest).all()[::-1]
    clusters: list[Hashable] = [
        talk or ((task_type, task_id) if task_id else place)
        for place, (_, talk, task_type, task_id) in enumerate(rows)
    ]
    return [float(scale.passes(row[0])) for row in rows], clusters
