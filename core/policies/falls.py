"""A sustained fall in the live version: finding one, and keeping its alert."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any

from sqlalchemy import func
from sqlalchemy import select as select_columns
from sqlmodel import col, select

from core.audits.source import choose_series
from core.base import history
from core.base.text import counted
from core.base.webhook import announce
from core.base.workspace import Context
from core.policies import report, versions
from core.policies.rollouts.plan import LEAST_RUNS
from core.runs.exclusions import excluded, left_out_note
from core.runs.units import unit_name
from core.scoring.scales import primary_dimension
from core.scoring.series import Series
from core.stats.fall import Scored, sustained_fall
from db.bulk import table_of
from db.columns import now
from db.tables.rollouts import FallRow
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

_DAYS_READ, _RUNS_A_DAY = 28, 500
# A fall that comes back within this time is the same one, and is not announced again.
_SAME_FALL = timedelta(days=7)


@dataclass(frozen=True)
class Alert:
    """The alert about a sustained fall. `version` is None where runs carry no label."""

    version: str | None
    since: datetime
    headline: str
    detail: str


def find_fall(ctx: Context) -> Alert | None:
    """A sustained fall on the primary dimension, in the latest days that have scores.

    An untrusted judge never raises it.
    """
    dimension = primary_dimension(ctx)
    series = choose_series(ctx, dimension.name)
    rows = _recent_rows(ctx, series) if series else []
    states = {entry.label: entry.state for entry in versions.releases(ctx)}
    standing = [row for row in rows if states.get(row.version) in (None, "live", "replaced")]
    kept = [row for row in standing if not row.excluded]
    if not kept:
        return None
    label = next((label for label, state in states.items() if state == "live"), kept[-1].version)
    # Turned so that a fall is always towards the worse end.
    scale, sign = dimension.scale, dimension.scale.sign
    runs = [
        Scored(row.started_at.toordinal(), sign * row.value, _unit(row), row.version in (label, None))
        for row in kept
    ]
    worst, best = sorted((sign * scale.low, sign * scale.high))
    if (fall := sustained_fall(runs, (worst, best), LEAST_RUNS)) is None:
        return None
    show, found, unit = report.shown_as(scale), fall.found, unit_name(ctx)
    since = datetime.fromordinal(fall.first_day).replace(tzinfo=UTC)
    detail = (
        f"Since {since:%Y-%m-%d}, even without the worst day, {dimension.name} as scored by {series} is "
        f"{show(sign * found.b)} in {counted(found.runs_b, unit)}. "
        f"Before, it was {show(sign * found.a)} in {found.runs_a:,}. "
        f"The difference is likely {report.span(fall.gap._replace(sign=sign).gains, show)}. "
        f"{left_out_note(len(standing) - len(kept), unit=unit)} {dimension.assumption}"
    )
    return Alert(
        label, since, f"{label or 'The agent'} has done worse for {fall.days} days", " ".join(detail.split())
    )


def open_fall(ctx: Context) -> Alert | None:
    """The uncleared alert as last found, unless another version has gone live since."""
    row, live = _latest(ctx), versions.live(ctx)
    if row is None or row.cleared_at or (live and live.label != row.version):
        return None
    return Alert(row.version, row.since, row.headline, row.detail)


def keep_alert(ctx: Context, alert: Alert | None) -> bool:
    """Raise, update or clear the project's alert. True if it is a new one."""
    row = _latest(ctx)
    if alert is None:
        if row and not row.cleared_at:
            row.cleared_at = now()
        return False
    if row and row.version == alert.version and now() - (row.cleared_at or now()) < _SAME_FALL:
        row.since, row.headline, row.detail, row.cleared_at = alert.since, alert.headline, alert.detail, None
        return False
    ctx.session.add(FallRow(project_key=ctx.project_key, **vars(alert)))
    history.record(ctx, "version", alert.version or "", "fell", alert.headline, reason=alert.detail)
    detail = {"version": alert.version, "since": alert.since.isoformat()}
    announce(ctx, "version.fell", f"{alert.headline}. {alert.detail}", detail)
    return True


def _latest(ctx: Context) -> FallRow | None:
    query = select(FallRow).where(FallRow.project_key == ctx.project_key)
    return ctx.session.exec(query.order_by(col(FallRow.key).desc()).limit(1)).first()


def _unit(row: Any) -> object:
    """The run's unit: its user, conversation or task on that day.

    Units are within a day, so that a few regular users or tasks do not leave too few to judge by.
    """
    together = row.user or row.conversation_id or (row.task_id and (row.task_type, row.task_id))
    return row.started_at.date(), together or row.key


def _recent_rows(ctx: Context, series: Series) -> list[Any]:
    """The last scored runs of each of the latest days that have any, oldest first."""
    seen, runs = table_of(ObservationRow), table_of(RunRow)
    in_series, began = seen.c.series_key == series.key, seen.c.started_at
    facets = runs.c["key", "version", "user", "conversation_id", "task_type", "task_id"]
    query = select_columns(began, seen.c.value, *facets, excluded(ctx).label("excluded")).where(in_series)
    query = query.join_from(seen, runs, runs.c.key == seen.c.run_key)
    query = query.order_by(began.desc(), seen.c.run_key.desc()).limit(_RUNS_A_DAY)
    connection, until = ctx.session.connection(), now() + timedelta(days=1)
    rows: list[Any] = []
    for _ in range(_DAYS_READ):
        last = connection.scalar(select_columns(func.max(began)).where(in_series, began < until))
        if last is None:
            break
        start = datetime.combine(last.date(), time(), UTC)
        rows += connection.execute(query.where(began >= start, began < until))
        until = start
    return rows[::-1]
