"""Customers' ratings and corrections.

They nominate runs for review and mining, and may guard a rollout. They calibrate no judge, and promote
nothing.
"""

import re
from collections.abc import Collection, Iterable
from typing import Literal, get_args

from sqlalchemy import ColumnElement, and_, false, func, or_
from sqlmodel import col, select

from core.base.errors import InvalidError
from core.base.workspace import Context
from core.runs.turns import turn_ids
from core.runs.units import Unit
from core.scoring.counting import latest, scores_of
from core.scoring.scales import (
    CORRECTION,
    PASS_FAIL,
    SUCCESS,
    Scale,
    Scoring,
    dimensions,
    has_own_scale,
    infer_scale,
    scale_of,
)
from core.scoring.series import Series, all_series
from db.bulk import chunks
from db.tables.scoring import ObservationRow, ScoreRow

RATING = "rating"

Feedback = Literal["good", "bad", "corrected"]
FEEDBACK: dict[Feedback, str] = {"bad": "Rated bad", "good": "Rated good", "corrected": "Corrected"}
COMPLAINTS: tuple[Feedback, ...] = ("bad", "corrected")

_ONLY_A_RATING = re.compile(
    r"[\W_]*(?:thumbs?[\W_]*down|down[\W_]*vot(?:ed?)|disliked?|negative(?: feedback)?"
    r"|(?:un|not[\W_]*)helpful|(?:bad|wrong|incorrect)(?: answer| response)?"
    r"|👎.?|差评|点?踩|不满意|没有?帮助|不对|错了?)[\W_]*",
    re.IGNORECASE,
)


def corrected_text(reason: str | None) -> str:
    """What a correction says should have been. Empty if it is a rating in words, such as "thumbs down"."""
    return "" if not reason or _ONLY_A_RATING.fullmatch(reason) else reason


def rating_series(ctx: Context, unit: Unit | None = None) -> Series | None:
    """Customers' ratings: on `rating`, else on `success`, else on the first dimension that they used."""
    own = {one.dimension: one for one in customers_series(ctx, unit) if one.dimension != CORRECTION}
    return own.get(RATING) or own.get(SUCCESS) or next(iter(own.values()), None)


def only_customers_score(ctx: Context, dimension: str) -> bool:
    """Whether the dimension holds customers' feedback and nothing else. `success` is for outcomes to come."""
    known = dimensions(ctx).get(dimension)
    if dimension == SUCCESS or (known and known.rubric):
        return False
    sources = {one.source for unit in get_args(Unit) for one in all_series(ctx, dimension, unit=unit)}
    return sources == {"customer"}


def measure_success_on(ctx: Context, dimension: str) -> None:
    """Make the dimension the project's primary one, which is what promotes a version."""
    if only_customers_score(ctx, dimension):
        raise InvalidError(
            f"Only customers score {dimension}, and their feedback promotes nothing. "
            "You can compare versions on it, and choose ratings as a rollout's guardrail."
        )
    Scoring.change(ctx, primary_dimension=dimension)


def rating_scale(ctx: Context, series: Series) -> Scale:
    """The scale of a series of ratings, such as thumbs or stars. A rating that passes is a good one."""
    if not has_own_scale(series.dimension, series.source):
        return scale_of(ctx, series.dimension)
    value = col(ObservationRow.value)
    ends = select(func.min(value), func.max(value)).where(ObservationRow.series_key == series.key)
    low, high = ctx.session.exec(ends).one()
    return infer_scale(low or 0, high or 0, only_whole=(high or 0) > 1)


class RatingScales:
    """Tells good ratings from bad ones, by the scale of each dimension that customers have used."""

    def __init__(self, ctx: Context) -> None:
        used = [*customers_series(ctx, "conversation"), *customers_series(ctx, "run")]
        self._scales = {name: one.scale for name, one in dimensions(ctx).items()}
        self._scales |= {one.dimension: rating_scale(ctx, one) for one in used}

    def kind_of(self, score: ScoreRow) -> Feedback:
        if score.dimension == CORRECTION:
            return "corrected"
        return "good" if self._scales.get(score.dimension, PASS_FAIL).passes(score.value) else "bad"


def given(ctx: Context, kinds: Collection[Feedback], unit: Unit | None = None) -> ColumnElement[bool]:
    """The condition on `ObservationRow` that it is feedback of one of these kinds, on any dimension."""
    conditions = []
    for series in customers_series(ctx, unit):
        its = col(ObservationRow.series_key) == series.key
        if series.dimension == CORRECTION:
            conditions += [its] * ("corrected" in kinds)
        elif {"good", "bad"} & set(kinds):
            good = rating_scale(ctx, series).passing(col(ObservationRow.value))
            conditions += [and_(its, good)] * ("good" in kinds) + [and_(its, ~good)] * ("bad" in kinds)
    return or_(false(), *conditions)


def keys_with(
    ctx: Context, kinds: Collection[Feedback], keys: Iterable[int], unit: Unit | None = None
) -> set[int]:
    """Those of these runs that have feedback of one of these kinds."""
    query = select(ObservationRow.run_key).where(given(ctx, kinds, unit))
    return {
        key
        for some in chunks(keys)
        for key in ctx.session.exec(query.where(col(ObservationRow.run_key).in_(some)))
    }


def feedback_on(ctx: Context, run_ids: Iterable[str]) -> dict[str, list[ScoreRow]]:
    """Each run's standing ratings and corrections, oldest first. A conversation has its turns' too."""
    run_ids = list(run_ids)
    turns = turn_ids(ctx, run_ids)
    stored = scores_of(ctx, {*run_ids, *turns})
    found: dict[str, list[ScoreRow]] = {run_id: [] for run_id in run_ids}
    standing = latest(score for score in stored if score.source == "customer")
    for score in sorted(standing, key=lambda score: (score.at, score.key)):
        for owner in {score.run_id, turns.get(score.run_id)} & found.keys():
            found[str(owner)].append(score)
    return found


def customers_series(ctx: Context, unit: Unit | None = None) -> list[Series]:
    return [series for series in all_series(ctx, unit=unit) if series.source == "customer"]
