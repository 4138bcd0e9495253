"""The pass rate of a period and of each of its days, from one source, counted as on Overview."""

from datetime import date

from pydantic import BaseModel
from sqlalchemy import func
from sqlmodel import col, select

from core.audits.source import SOURCES, caveat_on, choose_series
from core.audits.trust import is_trusted, watched_series
from core.base.workspace import Context
from core.monitoring.trend import count_passes, rate_of_counts
from core.reports.blinding import Waiting
from core.reports.period import DAY, Period
from core.runs.exclusions import Kind, active
from core.runs.units import unit_name
from core.scoring.scales import Dimension
from core.scoring.series import Series
from core.stats.intervals import Estimate, wilson
from db.tables.scoring import ObservationRow

_MOST_POINTS = 62
_BEGAN = col(ObservationRow.started_at)


class RatePoint(BaseModel):
    """The pass rate of one day, or in a long period of one or more weeks."""

    days: Period
    rate: Estimate


class ExcludedDays(BaseModel):
    """Days on which some runs are marked as an incident or test traffic."""

    kind: Kind
    days: Period


class ScoredRate(BaseModel):
    """The share of scored runs that passed. `before` is of as many days just before the period.

    It includes incidents and test traffic, which `exclusions` lists.
    """

    rate: Estimate = Estimate.unknown()
    why_unknown: str | None = None
    source: str | None = None
    scored_by: str | None = None
    caveat: str | None = None
    before: Estimate = Estimate.unknown()
    points: list[RatePoint] = []
    points_held_back: int = 0
    exclusions: list[ExcludedDays] = []


def scored_rate(ctx: Context, period: Period, dimension: Dimension, waiting: Waiting) -> ScoredRate:
    series, scale, unit = _series_of(ctx, period, dimension.name), dimension.scale, unit_name(ctx)
    if series is None:
        why = f"No {unit} of this period has a score from the environment, a trusted judge or a person."
        return ScoredRate(why_unknown=why)
    counts = {
        days: count_passes(ctx, series, scale, days.since, days.until) for days in _steps(ctx, series, period)
    }
    passed, scored = (sum(side) for side in zip(*counts.values(), strict=True))
    if waiting.given_away_by(period, scored):
        return ScoredRate(why_unknown=f"So few {unit}s have scores that it would unblind an open audit.")
    points = [RatePoint(days=days, rate=wilson(*count)) for days, count in counts.items() if count[1]]
    shown = [point for point in points if not waiting.given_away_by(point.days, point.rate.n)]
    before = period.before.since, period.before.until
    earlier = count_passes(ctx, series, scale, *before)
    hide_earlier = waiting.given_away_by(period.before, earlier[1])
    return ScoredRate(
        rate=rate_of_counts(ctx, series, scale, period.since, period.until, (passed, scored)),
        source=series.source,
        scored_by=str(series),
        caveat=caveat_on(ctx, series) or None,
        before=Estimate.unknown() if hide_earlier else rate_of_counts(ctx, series, scale, *before, earlier),
        points=shown,
        points_held_back=len(points) - len(shown),
        exclusions=_exclusions(ctx, period),
    )


def _series_of(ctx: Context, period: Period, dimension: str) -> Series | None:
    """The project's usual series, or else the next that has scored the period, such as an earlier judge."""

    def has_scored(series: Series) -> bool:
        own = select(ObservationRow.run_key).where(ObservationRow.series_key == series.key)
        return ctx.session.exec(own.where(period.covers(_BEGAN)).limit(1)).first() is not None

    if (usual := choose_series(ctx, dimension)) is None or has_scored(usual):
        return usual
    newest_first = watched_series(ctx, dimension)[::-1]
    scoring = (one for source in SOURCES for one in newest_first if one.source == source and has_scored(one))
    return next(
        (one for one in scoring if one.source != "judge" or is_trusted(ctx, one.judge, dimension)), None
    )


def _steps(ctx: Context, series: Series, period: Period) -> list[Period]:
    """The days from the period's first score to its last: one by one, or in weeks if they are many."""
    own = ObservationRow.series_key == series.key, period.covers(_BEGAN)
    first, last = (
        ctx.session.exec(select(end(_BEGAN)).where(*own)).one().date() for end in (func.min, func.max)
    )
    days = (last - first).days + 1
    size = 1 if days <= _MOST_POINTS else 7 * -(-days // (7 * _MOST_POINTS))
    starts = (first + offset * DAY for offset in range(0, days, size))
    return [Period(first_day=start, last_day=min(start + (size - 1) * DAY, last)) for start in starts]


def _exclusions(ctx: Context, period: Period) -> list[ExcludedDays]:
    found = []
    for marking in (one.marking for one in reversed(active(ctx))):
        since = max(marking.since or period.since, period.since)
        until = min(marking.until or period.until, period.until)
        if since < until:
            last: date = (until - until.resolution).date()
            found.append(ExcludedDays(kind=marking.kind, days=Period(first_day=since.date(), last_day=last)))
    return found
