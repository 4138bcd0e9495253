"""A version's runs with their scores, read from the narrow rows alone."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, func, select

from core.audits.source import caveat_on, choose_series
from core.base.workspace import Context
from core.policies.columns import AMOUNTS, IDENTITY, Runs
from core.runs.exclusions import excluded
from core.runs.units import unit_name
from core.scoring.feedback import RATING, customers_series, only_customers_score, rating_scale, rating_series
from core.scoring.scales import PASS_FAIL, Scale, get_dimension
from core.scoring.series import Series, all_series, value_of_run
from core.stats.arrays import Bounds
from db.bulk import table_of
from db.tables.runs import RunRow

# How many of each version's latest runs a page reads.
RECENT_RUNS = 5000
CUSTOMER = "customer"


@dataclass(frozen=True)
class Sample:
    """One version's runs, oldest first. `label` is None for the runs that name no version."""

    label: str | None
    runs: Runs
    capped: bool
    excluded: int  # Incidents and test traffic, which `runs` leaves out.


@dataclass(frozen=True)
class Metric:
    """One dimension from one source, for all the runs of a figure. Without a series, `caveat` says why."""

    dimension: str
    scale: Scale
    series: Series | None
    caveat: str = ""
    assumption: str = ""  # Which way is better, if nobody has stated it.
    unit: str = "run"  # What the figures count.

    @property
    def by_customers(self) -> bool:
        return self.series is not None and self.series.source == CUSTOMER

    @property
    def bounds(self) -> Bounds:
        return self.scale.low, self.scale.high


def choose_metric(
    ctx: Context, labels: list[str], dimension: str | None = None, source: str | None = None
) -> Metric:
    """Customers' scores are used only if `source` or `dimension` asks for them, so never by default."""
    about, unit = get_dimension(ctx, dimension), unit_name(ctx)
    if source == CUSTOMER or (dimension and not source and only_customers_score(ctx, about.name)):
        return _customers_metric(ctx, dimension and about.name)
    series = choose_series(ctx, about.name, versions=labels, source=source)
    caveat = caveat_on(ctx, series) if series else _why_no_series(ctx, about.name, source)
    return Metric(about.name, about.scale, series, caveat, about.assumption, unit)


def _customers_metric(ctx: Context, dimension: str | None) -> Metric:
    named = (one for one in customers_series(ctx) if one.dimension == dimension)
    series, unit = next(named, None) if dimension else rating_series(ctx), unit_name(ctx)
    if series is None:
        why = f"No customer has scored {dimension}." if dimension else f"No customer has rated a {unit}."
        return Metric(dimension or RATING, PASS_FAIL, None, why, unit=unit)
    caveat = "Only some customers rate, and they may not speak for the rest. Ratings never promote a version."
    return Metric(series.dimension, rating_scale(ctx, series), series, caveat, unit=unit)


def load_sample(
    ctx: Context, label: str | None, series: Series | None, latest: int | None, until: datetime | None = None
) -> Sample:
    query = latest_runs(ctx, label, latest, *IDENTITY, *AMOUNTS).add_columns(
        value_of_run(series), excluded(ctx)
    )
    if until:
        query = query.where(table_of(RunRow).c.started_at < until)
    rows = ctx.session.connection().execute(query).all()
    kept = [row[:-1] for row in reversed(rows) if not row[-1]]
    return Sample(label, Runs.of(kept), capped=len(rows) == latest, excluded=len(rows) - len(kept))


def latest_runs(
    ctx: Context, label: str | None, latest: int | None, *columns: str
) -> Select[*tuple[Any, ...]]:
    """A query for these columns of a version's latest runs, newest first and without trials."""
    runs = table_of(RunRow).c
    mine, newest_first = runs.project_key == ctx.project_key, (runs.started_at.desc(), runs.key.desc())
    query = select(*(runs[name] for name in columns)).where(mine, runs.version == label, RunRow.counted())
    if label is None and latest:
        # No index leads to runs without a label, so look no further back than the project's latest.
        recent = (
            select(runs.started_at)
            .where(mine, RunRow.in_sight(), RunRow.in_unit())
            .order_by(*newest_first)
            .limit(latest)
            .correlate(None)
            .subquery()
        )
        query = query.where(runs.started_at >= select(func.min(recent.c.started_at)).scalar_subquery())
    return query.order_by(*newest_first).limit(latest)


def has_unlabelled_runs(ctx: Context) -> bool:
    return (
        ctx.session.connection().execute(latest_runs(ctx, None, RECENT_RUNS, "key").limit(1)).first()
        is not None
    )


def _why_no_series(ctx: Context, dimension: str, source: str | None) -> str:
    these = f"These {unit_name(ctx)}s"
    if source:
        return f"{these} have no score on {dimension} from the source {source}."
    why = f"{these} have no score on {dimension} from the environment, people or a trusted judge."
    if any(other.source == "judge" for other in all_series(ctx, dimension)):
        why += " Audit the judge, or choose the source judge to use its scores anyway."
    return why
