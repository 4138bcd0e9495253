"""A revision's live effect: the runs that were given it, against those that it was withheld from."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Float, Select, case, cast, func, select
from sqlmodel import col

from core.audits.source import choose_series
from core.base.workspace import Context
from core.proposals.model import Revision
from core.runs.exclusions import excluded
from core.runs.units import unit_name
from core.scoring.scales import Scale, primary_dimension
from core.scoring.series import Series
from core.stats.arrays import PASS_FAIL
from core.stats.contrast import Sums, summed_contrast
from core.stats.intervals import ALPHA, Spread, wilson_ends
from core.stats.sequence import LEAST_UNITS, gap, more_runs
from db.tables.guidance import ExposureRow
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

WINDOW = 10_000

EffectKind = Literal["helps", "harms", "unclear", "unmeasured"]
_VERDICTS: dict[str, EffectKind] = {"better": "helps", "worse": "harms", "unclear": "unclear"}


@dataclass(frozen=True)
class Yardstick:
    """The scores that may move confidence: the environment's, a trusted judge's or people's."""

    series: Series
    scale: Scale
    # Leaves out incidents and test traffic.
    counts: ColumnElement[bool]
    assumption: str

    @classmethod
    def of(cls, ctx: Context) -> Self | None:
        dimension = primary_dimension(ctx)
        series = choose_series(ctx, dimension.name)
        return cls(series, dimension.scale, ~excluded(ctx), dimension.assumption) if series else None


# For each share that was withheld: the runs that went without, and those that were given it.
Stages = Mapping[float, tuple[Sums, Sums]]


class Rate(BaseModel, frozen=True):
    """The share of runs that passed. A conversation counts once."""

    runs: int = 0
    units: int = 0
    rate: float | None = None
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, parts: Iterable[Sums]) -> Self:
        units, runs, total, squares = map(sum, zip(Sums(), *parts, strict=True))
        if not units:
            return cls()
        rate = min(total / units, 1)
        spread = Spread(rate, max(squares / units - rate**2, 0) / units, units)
        return cls(runs=runs, units=units, rate=rate, interval=wilson_ends(rate, spread.trials(PASS_FAIL)))


class Effect(BaseModel, frozen=True):
    """How runs did with a revision and without it.

    `overall` is of the latest runs that were given it. The rest is of all runs that took part in the draw,
    or only of the latest, if those show harm that is `recent`.
    """

    verdict: EffectKind = "unmeasured"
    scored_by: str | None = None
    overall: Rate = Rate()
    given: Rate = Rate()
    withheld: Rate = Rate()
    gain: float | None = None
    # It holds however often it is checked.
    interval: tuple[float, float] | None = None
    # Until a verdict, if the gain stays as it is. None if there is one, or it is too far off to say.
    more_runs: int | None = None
    recent: bool = False
    assumption: str = ""  # Which way is better, if nobody has stated it.
    unit: str = "run"


def live_effect(ctx: Context, revision: Revision, yardstick: Yardstick | None) -> Effect:
    if yardstick is None:
        return Effect(unit=unit_name(ctx))
    runs = _scored_runs(revision.key, yardstick)
    latest = runs.order_by(col(ExposureRow.run_key).desc()).limit(WINDOW)
    given = _stages(ctx, latest.where(~col(ExposureRow.withheld)))
    about = {"overall": Rate.of(sides[1] for sides in given.values()), "scored_by": str(yardstick.series)}
    about |= {"assumption": yardstick.assumption, "unit": yardstick.series.unit}
    if revision.content["mandatory"]:  # It is never withheld, whatever the version's share.
        return Effect().model_copy(update=about)
    drawn = col(ExposureRow.share) > 0
    effect = effect_of(_stages(ctx, runs.where(drawn)), lambda: _stages(ctx, latest.where(drawn)))
    return effect.model_copy(update=about)


def effect_of(ever: Stages, latest: Callable[[], Stages]) -> Effect:
    """The effect over all drawn runs, unless the `latest` window of them shows a harm that those hide.

    A confidence sequence holds only if no run is ever dropped. Each further window is a fresh chance of a
    false alarm, so each gets a smaller share of one.
    """
    effect = compare_sides(ever)
    windows = (effect.given.runs + effect.withheld.runs) / WINDOW
    if windows > 1 and effect.verdict != "harms":
        recent = compare_sides(latest(), ALPHA / (1 + windows) ** 2)
        if recent.verdict == "harms":
            return recent.model_copy(update={"recent": True})
    return effect


def compare_sides(stages: Stages, alpha: float = ALPHA) -> Effect:
    """Each share is a stage, or a change of share in a bad week would pass for an effect."""
    if not stages:
        return Effect()
    contrast = summed_contrast(list(stages.values()), PASS_FAIL)
    found = gap(contrast, alpha=alpha)
    if found.interval is None:
        share, runs = max(stages), contrast.runs_a + contrast.runs_b
        units = max(
            (LEAST_UNITS - contrast.units_a) / share, (LEAST_UNITS - contrast.units_b) / (1 - share), 1
        )
        needed: int | None = math.ceil(units * runs / (contrast.units_a + contrast.units_b))
    else:
        needed = more_runs(contrast) if found.verdict == "unclear" else None
    return Effect(
        verdict=_VERDICTS[found.verdict],
        given=Rate.of(sides[1] for sides in stages.values()),
        withheld=Rate.of(sides[0] for sides in stages.values()),
        gain=found.difference,
        interval=found.interval and (max(found.interval[0], -1), min(found.interval[1], 1)),
        more_runs=needed,
    )


def _scored_runs(revision_key: int, yardstick: Yardstick) -> Select[*tuple[Any, ...]]:
    """The scored runs that retrieved the revision."""
    run_key = col(ExposureRow.run_key)
    passed = case((yardstick.scale.passing(col(ObservationRow.value)), 1), else_=0).label("passed")
    return (
        select(passed, col(ExposureRow.withheld), col(ExposureRow.share), col(ExposureRow.unit))
        .join_from(ExposureRow, RunRow, col(RunRow.key) == run_key)
        .join(ObservationRow, col(ObservationRow.run_key) == run_key)
        .where(col(ExposureRow.revision_key) == revision_key, yardstick.counts)
        .where(col(ObservationRow.series_key) == yardstick.series.key)
    )


def _stages(ctx: Context, scored: Select[*tuple[Any, ...]]) -> Stages:
    """The sums of these runs, added up by the database since there may be millions.

    A unit that met several shares counts only at the widest, so that the stages are independent.
    """
    runs = scored.subquery().c
    units = select(
        runs.share,
        runs.withheld,
        func.count().label("runs"),
        func.avg(cast(runs.passed, Float)).label("mean"),
        func.max(runs.share).over(partition_by=runs.unit).label("widest"),
    )
    each = units.group_by(runs.unit, runs.share, runs.withheld).subquery().c
    sums = func.count(), func.sum(each.runs), func.sum(each.mean), func.sum(each.mean * each.mean)
    query = select(each.share, each.withheld, *sums).where(each.share == each.widest)
    rows = ctx.session.connection().execute(query.group_by(each.share, each.withheld))
    found = {(share, withheld): Sums(n, int(count), *more) for share, withheld, n, count, *more in rows}
    return {
        share: (found.get((share, True), Sums()), found.get((share, False), Sums())) for share, _ in found
    }
