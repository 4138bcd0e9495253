"""The scale of each dimension: declared by a rubric or a person, or else taken from its values."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator
from sqlmodel import col, select

from core.base import history
from core.base.errors import ConflictError, NotFoundError
from core.base.sections import Section
from core.base.text import opening
from core.base.validation import validated
from core.base.workspace import Context
from db.tables.scoring import DimensionRow

SUCCESS = "success"
_WIDEST_LEVELS = 10

Finite = Annotated[float, Field(allow_inf_nan=False)]


class Scale(BaseModel, frozen=True):
    """A scale from `low` to `high`, in whole steps if `whole`. A value at or above `pass_mark` passes."""

    low: Finite
    high: Finite
    whole: bool = True
    pass_mark: Finite

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.low < self.pass_mark <= self.high:
            raise ValueError("the pass mark must be above the lowest value, and at most the highest")
        ends_are_whole = self.low % 1 == 0 == self.high % 1
        if self.whole and not (ends_are_whole and self.high - self.low <= _WIDEST_LEVELS):
            raise ValueError(f"levels run between whole numbers at most {_WIDEST_LEVELS} apart")
        return self

    @property
    def binary(self) -> bool:
        return self.whole and (self.low, self.high) == (0, 1)

    @property
    def levels(self) -> list[int]:
        """The scale's whole values, or none for a continuous scale."""
        return list(range(int(self.low), int(self.high) + 1)) if self.whole else []

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high and (not self.whole or value % 1 == 0)

    def passes(self, value: float) -> bool:
        return value >= self.pass_mark

    def share(self, value: float) -> float:
        """How far up the scale it is, from 0 to 1."""
        return min(max((value - self.low) / (self.high - self.low), 0), 1)

    def show(self, value: float) -> str:
        return ("fail", "pass")[int(value)] if self.binary and value in (0, 1) else f"{value:.3g}"

    def __str__(self) -> str:
        return "pass or fail" if self.binary else f"{self.low:g} to {self.high:g}"


PASS_FAIL = Scale(low=0, high=1, pass_mark=1)


@dataclass(frozen=True)
class Dimension:
    name: str
    scale: Scale
    inferred: bool
    rubric: str | None


class Scoring(Section):
    section = "scoring"

    primary_dimension: str | None = None


def infer_scale(lowest: float, highest: float, only_whole: bool) -> Scale:
    if lowest >= 0 and highest <= 1:
        return PASS_FAIL if only_whole else Scale(low=0, high=1, whole=False, pass_mark=0.5)
    low, high = min(math.floor(lowest), 1), max(math.ceil(highest), 1)
    if only_whole and high - low <= _WIDEST_LEVELS:
        return Scale(low=low, high=high, pass_mark=(low + high) // 2 + 1)
    low = min(low, 0)
    return Scale(low=low, high=high, whole=False, pass_mark=low / 2 + high / 2)


def dimensions(ctx: Context) -> dict[str, Dimension]:
    """The project's dimensions by name, in the order in which they first appeared."""
    return {name: _dimension(row) for name, row in _rows(ctx).items()}


class Spellings:
    """Dimensions' stored names. People type "Tone" and "tone" for one, and the first spelling stands."""

    def __init__(self, known: Mapping[str, Dimension]) -> None:
        self._known = known
        self._first = {name.casefold(): name for name in [*reversed([*known]), SUCCESS]}

    def stored(self, name: str) -> str:
        return name if name in self._known else self._first.setdefault(name.casefold(), name)


def scale_of(ctx: Context, name: str) -> Scale:
    found = dimensions(ctx).get(name)
    return found.scale if found else PASS_FAIL


def primary_dimension(ctx: Context) -> Dimension:
    """The project's primary dimension. Until it names one: `success`, else `overall`, else the first."""
    known = dimensions(ctx)
    preferred = [name for name in (SUCCESS, "overall") if name in known]
    others = [name for name in known if name != "correction"]
    name = Scoring.load(ctx).primary_dimension or [*preferred, *others, SUCCESS][0]
    return known.get(name, Dimension(name, PASS_FAIL, inferred=True, rubric=None))


def get_dimension(ctx: Context, name: str | None) -> Dimension:
    """The dimension of this name, or the primary one if none is named."""
    primary = primary_dimension(ctx)
    known = {primary.name: primary} | dimensions(ctx)
    if name and name not in known:
        raise NotFoundError(f'There is no dimension "{opening(name, 100)}". There are: {", ".join(known)}.')
    return known[name or primary.name]


def set_scale(ctx: Context, name: str, scale: Scale, *, rubric: str | None = None) -> None:
    row = _rows(ctx).get(name) or DimensionRow(project_key=ctx.project_key, name=name)
    changed = row.declared != scale.model_dump()
    row.declared, row.declared_by_rubric = scale.model_dump(), rubric
    ctx.session.add(row)
    if changed and rubric is None:
        summary = f"Set the scale of {name}: {scale}, passing from {scale.pass_mark:g}"
        history.record(ctx, "dimension", name, "changed", summary, detail=row.declared)


def edit_scale(ctx: Context, name: str, *, low: float, high: float, whole: bool, pass_mark: float) -> None:
    """Set the scale of a dimension that no rubric describes."""
    found = dimensions(ctx).get(name)
    if found and found.rubric:
        raise ConflictError(f"The rubric {found.rubric} sets the scale of {name}. Edit the rubric instead.")
    set_scale(ctx, name, validated(Scale, {"low": low, "high": high, "whole": whole, "pass_mark": pass_mark}))


def note_values(ctx: Context, values: Iterable[tuple[str, float]]) -> None:
    """Widen what each dimension has seen."""
    rows = _rows(ctx)
    for name, value in dict.fromkeys(values):
        if name not in rows:
            rows[name] = DimensionRow(project_key=ctx.project_key, name=name)
            ctx.session.add(rows[name])
        row = rows[name]
        row.lowest_seen = value if row.lowest_seen is None else min(row.lowest_seen, value)
        row.highest_seen = value if row.highest_seen is None else max(row.highest_seen, value)
        row.only_whole_seen &= value % 1 == 0


def _rows(ctx: Context) -> dict[str, DimensionRow]:
    query = select(DimensionRow).where(DimensionRow.project_key == ctx.project_key)
    return {row.name: row for row in ctx.session.exec(query.order_by(col(DimensionRow.key)))}


def _dimension(row: DimensionRow) -> Dimension:
    if row.declared:
        return Dimension(row.name, Scale(**row.declared), inferred=False, rubric=row.declared_by_rubric)
    scale = infer_scale(row.lowest_seen or 0, row.highest_seen or 0, row.only_whole_seen)
    return Dimension(row.name, scale, inferred=True, rubric=None)
