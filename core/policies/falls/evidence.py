"""The scored runs on both sides of a fall, and whether they differ by more than chance."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, time, timedelta
from functools import cache
from typing import Any, TypeAlias

from sqlalchemy import func, select

from core.base.workspace import Context
from core.policies import versions
from core.policies.columns import AMOUNTS, IDENTITY, Runs
from core.policies.comparison import VersionComparison, compare_runs
from core.policies.falls.store import Found
from core.policies.samples import Metric, choose_metric, latest_runs
from core.runs.exclusions import excluded
from core.scoring.scales import get_dimension
from core.scoring.series import all_series, value_of_run
from db.bulk import table_of
from db.columns import now
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

# Oldest first. Each has the columns of `Runs`, then `started_at`, `version` and `excluded`.
Rows: TypeAlias = Sequence[Any]

MOST_COMPARED = 2000
LEAST_FALL = 0.03  # Of the scale.
_PAIRED_ALPHA = 0.002
_DAYS_READ, _RUNS_A_DAY = 28, 500
_COLUMNS = (*IDENTITY, *AMOUNTS)


class Scores:
    """A project's scored runs on one metric. Each part is read once."""

    def __init__(self, ctx: Context, metric: Metric) -> None:
        self.ctx, self.metric = ctx, metric
        self._of_version, self._days = cache(self._read_version), cache(self._read_days)

    def first(self, labels: Iterable[str]) -> Rows:
        """The first runs of these versions.

        A window that slid along a version's runs would sooner or later show a fall by chance.
        """
        return [row for label in labels for row in self._of_version(label, True)][:MOST_COMPARED]

    def last(self, labels: Iterable[str]) -> Rows:
        return [row for label in labels for row in self._of_version(label, False)][-MOST_COMPARED:]

    def days(self, until: datetime | None = None) -> Rows:
        """The last runs of each of the latest days that have any, without those of abandoned versions."""
        return self._days(until)

    def compare(self, a: Rows, b: Rows, labels: tuple[str, str] = ("", "")) -> VersionComparison:
        before, after = (Runs.of([row[: len(_COLUMNS) + 1] for row in kept(rows)]) for rows in (a, b))
        return compare_runs(self.metric, labels, before, after)

    def _read_version(self, label: str, first: bool) -> Rows:
        runs = table_of(RunRow).c
        query = latest_runs(self.ctx, label, MOST_COMPARED, *_COLUMNS)
        query = query.add_columns(value_of_run(self.metric.series).label("score"), *self._facets())
        if first:
            query = query.order_by(None).order_by(runs.started_at, runs.key)
        rows = [row for row in self.ctx.session.connection().execute(query) if row.score is not None]
        return rows if first else rows[::-1]

    def _read_days(self, until: datetime | None) -> Rows:
        if self.metric.series is None:
            return []
        seen, runs = table_of(ObservationRow), table_of(RunRow)
        in_series, began = seen.c.series_key == self.metric.series.key, seen.c.started_at
        query = select(*runs.c[_COLUMNS], seen.c.value.label("score"), *self._facets()).where(in_series)
        query = query.join_from(seen, runs, runs.c.key == seen.c.run_key)
        query = query.order_by(began.desc(), seen.c.run_key.desc()).limit(_RUNS_A_DAY)
        connection, until = self.ctx.session.connection(), until or now() + timedelta(days=1)
        rows: list[Any] = []
        for _ in range(_DAYS_READ):
            last = connection.scalar(select(func.max(began)).where(in_series, began < until))
            if last is None:
                break
            start = datetime.combine(last.date(), time(), UTC)
            rows += connection.execute(query.where(began >= start, began < until))
            until = start
        abandoned = {
            one.label for one in versions.releases(self.ctx) if one.state not in ("live", "replaced")
        }
        return [row for row in reversed(rows) if row.version not in abandoned]

    def _facets(self) -> list[Any]:
        return [*table_of(RunRow).c["started_at", "version"], excluded(self.ctx).label("excluded")]


def metric_of(ctx: Context, fall: Found) -> Metric:
    """The metric that a fall was found on, even if the project has since chosen another."""
    series = next((one for one in all_series(ctx) if one.key == fall.basis.series), None)
    if series is None:
        return choose_metric(ctx, [*fall.basis.neighbours])
    about = get_dimension(ctx, series.dimension)
    return Metric(about.name, about.scale, series, assumption=about.assumption, unit=series.unit)


def kept(rows: Rows) -> Rows:
    return [row for row in rows if not row.excluded]


def loss(found: VersionComparison) -> float:
    """How far B is below A, as a share of the scale."""
    scale = found.metric.scale
    return -scale.sign * (found.result.difference or 0) / (scale.high - scale.low)


def is_fall(found: VersionComparison) -> bool:
    """Whether B is worse than A by enough to matter, and by more than chance explains."""
    if loss(found) < LEAST_FALL:
        return False
    # The sequence sees clusters of users, and the single test sees tasks that both sides tried.
    p_value = found.result.p_value
    paired = found.pairing.pairs > 0 and p_value is not None and p_value < _PAIRED_ALPHA
    return paired or found.sequence().verdict == "worse"
