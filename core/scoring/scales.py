"""The scale of each dimension: declared by a rubric or a person, or else taken from its values."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator
from sqlmodel import col, select

from core.base.errors import NotFoundError
from core.base.sections import Section
from core.base.text import opening
from core.base.workspace import Context
from db.tables.scoring import DimensionRow

SUCCESS, CORRECTION = "success", "correction"
OVERALL_BY_CONVENTION = "overall"
WIDEST_LEVELS = 10

Finite = Annotated[float, Field(allow_inf_nan=False)]


class Scale(BaseModel, frozen=True):
    """A scale from `low` to `high`, in whole steps if `whole`. `pass_mark` and anything better pass."""

    low: Finite
    high: Finite
    whole: bool = True
    pass_mark: Finite
    higher_is_better: bool = True

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.higher_is_better and not self.low < self.pass_mark <= self.high:
            raise ValueError("the pass mark must be above the lowest value, and at most the highest")
        if not self.higher_is_better and not self.low <= self.pass_mark < self.high:
            raise ValueError("the pass mark must be below the highest value, and at least the lowest")
        ends_are_whole = self.low % 1 == 0 == self.high % 1
        if self.whole and not (ends_are_whole and self.high - self.low <= WIDEST_LEVELS):
            raise ValueError(f"levels run between whole numbers at most {WIDEST_LEVELS} apart")
        return self

    @property
    def binary(self) -> bool:
        """Whether its values are 0 for a failure and 1 for a pass, so that their mean is the pass rate."""
        return self.whole and self.higher_is_better and (self.low, self.high) == (0, 1)

    @property
    def sign(self) -> int:
        """What turns a rise into a gain."""
        return 1 if self.higher_is_better else -1

    @property
    def levels(self) -> list[int]:
        """The scale's whole values, or none for a continuous scale."""
        return list(range(int(self.low), int(self.high) + 1)) if self.whole else []

    def spans(self, value: float) -> bool:
        return self.low <= value <= self.high

    def holds(self, value: float) -> bool:
        return self.spans(value) and (not self.whole or value % 1 == 0)

    def passes(self, value: float) -> bool:
        return bool(self.passing(value))

    def passing(self, values: Any) -> Any:
        """Which of an array's values pass, or the condition that a column's value does."""
        return values >= self.pass_mark if self.higher_is_better else values <= self.pass_mark

    def share(self, value: float) -> float:
        """How good it is, from 0 at the worst end to 1 at the best."""
        up = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return up if self.higher_is_better else 1 - up

    @property
    def pass_rule(self) -> str:
        """The values that pass, such as "4 or more"."""
        return f"{self.pass_mark:g} or {'more' if self.higher_is_better else 'less'}"

    def show(self, value: float) -> str:
        return ("fail", "pass")[int(value)] if self.binary and value in (0, 1) else f"{value:.3g}"

    def __str__(self) -> str:
        return "pass or fail" if self.binary else f"{self.low:g} to {self.high:g}"


PASS_FAIL = Scale(low=0, high=1, pass_mark=1)


@dataclass(frozen=True)
class Dimension:
    """A named scale. `off_scale` counts the scores that lie outside it, which count in nothing."""

    name: str
    scale: Scale
    inferred: bool
    rubric: str | None
    off_scale: int = 0
    off_scale_checked: int = 0

    @property
    def direction_assumed(self) -> bool:
        return self.inferred and self.name not in (SUCCESS, OVERALL_BY_CONVENTION)

    @property
    def assumption(self) -> str:
        """What a verdict on it takes for granted, if anything."""
        return (
            f"This assumes that a higher {self.name} is better, which nobody has stated. "
            "If lower is better, say so under Rubrics, Scales."
        ) * self.direction_assumed

    def counts(self, source: str, value: float) -> bool:
        return self.scale.spans(value) or has_own_scale(self.name, source)


def has_own_scale(dimension: str, source: str) -> bool:
    """Customers rate success on scales of their own, which have no bearing on that of outcomes."""
    return (dimension, source) == (SUCCESS, "customer")


class Scoring(Section):
    section = "scoring"

    primary_dimension: str | None = None


def infer_scale(lowest: float, highest: float, only_whole: bool) -> Scale:
    if lowest >= 0 and highest <= 1:
        return PASS_FAIL if only_whole else Scale(low=0, high=1, whole=False, pass_mark=0.5)
    low, high = min(math.floor(lowest), 1), max(math.ceil(highest), 1)
    if only_whole and high - low <= WIDEST_LEVELS:
        return Scale(low=low, high=high, pass_mark=(low + high) // 2 + 1)
    low = min(low, 0)
    return Scale(low=low, high=high, whole=False, pass_mark=low / 2 + high / 2)


def dimensions(ctx: Context, among: Collection[str] | None = None) -> dict[str, Dimension]:
    """The project's dimensions, or those `among` some names, in the order in which they first appeared."""
    return {name: dimension_of(row) for name, row in dimension_rows(ctx, among).items()}


def dimension_names(ctx: Context) -> Sequence[str]:
    query = select(DimensionRow.name).where(DimensionRow.project_key == ctx.project_key)
    return ctx.session.connection().scalars(query.order_by(col(DimensionRow.key))).all()


class Spellings:
    """Dimensions' stored names. People type "Tone" and "tone" for one, and the first spelling stands."""

    def __init__(self, known: Collection[str]) -> None:
        self._known = set(known)
        self._first = {name.casefold(): name for name in [*reversed([*known]), SUCCESS]}

    def stored(self, name: str) -> str:
        return name if name in self._known else self._first.setdefault(name.casefold(), name)


def scale_of(ctx: Context, name: str) -> Scale:
    found = dimensions(ctx, [name]).get(name)
    return found.scale if found else PASS_FAIL


def primary_dimension(ctx: Context) -> Dimension:
    """The project's primary dimension.

    Until it names one: `success`, else `overall`, else the first that a rubric describes.
    """
    named = Scoring.load(ctx).primary_dimension
    preferred = [named] if named else [SUCCESS, OVERALL_BY_CONVENTION]
    known = dimensions(ctx, preferred)
    if not (known or named):
        described = select(DimensionRow).where(
            DimensionRow.project_key == ctx.project_key, DimensionRow.declared_by_rubric != ""
        )
        first = ctx.session.exec(described.order_by(col(DimensionRow.key)).limit(1))
        known = {row.name: dimension_of(row) for row in first}
    name = next((name for name in (*preferred, *known) if name in known), preferred[0])
    return known.get(name, Dimension(name, PASS_FAIL, inferred=True, rubric=None))


def get_dimension(ctx: Context, name: str | None) -> Dimension:
    """The dimension of this name, or the primary one if none is named."""
    primary = primary_dimension(ctx)
    known = {primary.name: primary} | dimensions(ctx, [name] if name else [])
    if name and name not in known:
        others = opening(", ".join(dict.fromkeys([primary.name, *dimension_names(ctx)])), 1000)
        raise NotFoundError(f'There is no dimension "{opening(name, 100)}". There are: {others}.')
    return known[name or primary.name]


def dimension_rows(ctx: Context, among: Collection[str] | None = None) -> dict[str, DimensionRow]:
    query = select(DimensionRow).where(DimensionRow.project_key == ctx.project_key)
    if among is not None:
        if not among:
            return {}
        query = query.where(col(DimensionRow.name).in_(among))
    return {row.name: row for row in ctx.session.exec(query.order_by(col(DimensionRow.key)))}


def dimension_of(row: DimensionRow) -> Dimension:
    stored = row.declared or row.guess.get("widened")
    scale = Scale(**stored) if stored else first_guess(row)
    return Dimension(
        row.name, scale, not row.declared, row.declared_by_rubric, row.off_scale, row.off_scale_checked
    )


def first_guess(row: DimensionRow) -> Scale:
    return infer_scale(row.lowest_seen or 0, row.highest_seen or 0, row.only_whole_seen)
