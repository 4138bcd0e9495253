"""A revision's live effect: the runs that were given it, against those that it was withheld from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from sqlalchemy import ColumnElement, select
from sqlmodel import col

from core.audits.source import choose_series
from core.base.workspace import Context
from core.proposals.model import Revision
from core.runs.exclusions import excluded
from core.scoring.scales import Scale, primary_dimension
from core.scoring.series import Series
from core.stats.arrays import PASS_FAIL, codes
from core.stats.contrast import Contrast, Traffic, running_contrasts
from core.stats.intervals import mean_estimate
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

    @classmethod
    def of(cls, ctx: Context) -> Self | None:
        dimension = primary_dimension(ctx)
        series = choose_series(ctx, dimension.name)
        return cls(series, dimension.scale, ~excluded(ctx)) if series else None


class Outcome(NamedTuple):
    passed: bool
    withheld: bool
    share: float
    unit: str


class Rate(BaseModel, frozen=True):
    """The share of runs that passed. A conversation counts once."""

    runs: int = 0
    units: int = 0
    rate: float | None = None
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        if not outcomes:
            return cls()
        units = [one.unit for one in outcomes]
        found = mean_estimate([one.passed for one in outcomes], bounds=PASS_FAIL, clusters=units)
        return cls(runs=len(outcomes), units=len(set(units)), rate=found.value, interval=found.interval)


class Effect(BaseModel, frozen=True):
    """How runs did with a revision and without it.

    `overall` is of all runs that were given it. The rest is only of runs that took part in the draw.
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


def live_effect(ctx: Context, revision: Revision, yardstick: Yardstick | None) -> Effect:
    if yardstick is None:
        return Effect()
    latest = _outcomes(ctx, revision.key, yardstick)
    drawn = [one for one in latest if one.share]
    if revision.content["mandatory"]:  # It is never withheld, whatever the version's share.
        drawn = []
    elif len(latest) == WINDOW > len(drawn):
        drawn = _outcomes(ctx, revision.key, yardstick, only_drawn=True)
    overall = Rate.of([one for one in latest if not one.withheld])
    return compare_sides(drawn).model_copy(update={"overall": overall, "scored_by": str(yardstick.series)})


def compare_sides(drawn: Sequence[Outcome]) -> Effect:
    """The effect shown by the outcomes that took part in the draw, which must come oldest first."""
    if not drawn:
        return Effect()
    contrast = _contrast(drawn)
    found = gap(contrast)
    if found.interval is None:
        share = drawn[-1].share
        units = max(
            (LEAST_UNITS - contrast.units_a) / share, (LEAST_UNITS - contrast.units_b) / (1 - share), 1
        )
        needed: int | None = math.ceil(units * len(drawn) / (contrast.units_a + contrast.units_b))
    else:
        needed = more_runs(contrast) if found.verdict == "unclear" else None
    return Effect(
        verdict=_VERDICTS[found.verdict],
        given=Rate.of([one for one in drawn if not one.withheld]),
        withheld=Rate.of([one for one in drawn if one.withheld]),
        gain=found.difference,
        interval=found.interval and (max(found.interval[0], -1), min(found.interval[1], 1)),
        more_runs=needed,
    )


def _contrast(drawn: Sequence[Outcome]) -> Contrast:
    """The runs that were given it, against those that it was withheld from.

    Each share is a stage, or a change of share in a bad week would pass for an effect.
    """
    runs = sorted(drawn, key=lambda one: one.share)
    traffic = Traffic(
        np.array([not one.withheld for one in runs]),
        codes([one.unit for one in runs]).astype(np.int64),
        codes([one.share for one in runs]).astype(np.int64),
    )
    passes = np.array([one.passed for one in runs], float)
    return running_contrasts(passes, traffic, [len(runs)], PASS_FAIL)[0]


def _outcomes(
    ctx: Context, revision_key: int, yardstick: Yardstick, *, only_drawn: bool = False
) -> list[Outcome]:
    """The outcomes of the latest scored runs that retrieved the revision, oldest first."""
    run_key = col(ExposureRow.run_key)
    query = (
        select(
            col(ObservationRow.value),
            col(ExposureRow.withheld),
            col(ExposureRow.share),
            col(ExposureRow.unit),
        )
        .join_from(ExposureRow, RunRow, col(RunRow.key) == run_key)
        .join(ObservationRow, col(ObservationRow.run_key) == run_key)
        .where(col(ExposureRow.revision_key) == revision_key, yardstick.counts)
        .where(col(ObservationRow.series_key) == yardstick.series.key)
    )
    if only_drawn:
        query = query.where(col(ExposureRow.share) > 0)
    rows = ctx.session.connection().execute(query.order_by(run_key.desc()).limit(WINDOW)).all()
    return [Outcome(yardstick.scale.passes(row[0]), *row[1:]) for row in reversed(rows)]
