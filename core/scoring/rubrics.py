"""Rubrics: what each level of each dimension means, for the judge and for people alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator
from sqlmodel import col, func, select

from core.base import history
from core.base.errors import ConflictError, NotFoundError
from core.base.paging import Page, page_of_rows
from core.base.rows import own_row
from core.base.text import opening
from core.base.validation import validated
from core.base.workspace import Context
from core.runs.redaction import Redactor
from core.scoring.rescaling import set_scale
from core.scoring.scales import Scale, Scoring, dimensions, primary_dimension
from core.scoring.series import all_series
from db.columns import now
from db.tables.scoring import RubricRow

# The dimension on which the judge stores a rubric's weighted score.
OVERALL = "(weighted overall)"

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class Level(BaseModel, frozen=True):
    value: Annotated[int, Field(ge=0, le=9)]  # One key in an audit.
    description: Annotated[str, Field(min_length=1, max_length=2000)]
    example: Annotated[str, Field(max_length=2000)] = ""


class RubricDimension(BaseModel, frozen=True):
    name: Label
    question: Annotated[str, Field(min_length=1, max_length=2000)]
    levels: Annotated[list[Level], Field(min_length=2)]
    pass_mark: int
    weight: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1

    @model_validator(mode="after")
    def _forms_a_scale(self) -> Self:
        values = [level.value for level in self.levels]
        if values != list(range(values[0], values[0] + len(values))):
            raise ValueError(f"the levels of {self.name} must count up by one, as in 1, 2, 3")
        if self.pass_mark not in values[1:]:
            raise ValueError(f"the pass mark of {self.name} must be one of its levels above the lowest")
        return self

    @property
    def scale(self) -> Scale:
        return Scale(low=self.levels[0].value, high=self.levels[-1].value, pass_mark=self.pass_mark)


class Reference(BaseModel, frozen=True):
    title: Label
    text: Annotated[str, Field(min_length=1, max_length=50_000)]


class Rubric(BaseModel, frozen=True):
    name: Label
    dimensions: Annotated[list[RubricDimension], Field(min_length=1, max_length=12)]
    primary: Label
    # Without any, it covers the task types that no other rubric is bound to.
    task_types: list[str] = []
    references: Annotated[list[Reference], Field(max_length=20)] = []

    @model_validator(mode="after")
    def _has_its_primary(self) -> Self:
        names = [dimension.name for dimension in self.dimensions]
        if len(set(names)) < len(names):
            raise ValueError("two dimensions have the same name")
        if OVERALL in names:
            raise ValueError(f"the name {OVERALL} is kept for the rubric's own weighted score")
        if self.primary not in names:
            raise ValueError(f"the primary dimension, {self.primary}, is not among the dimensions")
        return self

    def overall(self, values: Mapping[str, float]) -> float | None:
        """The weighted score, from 0 to 1.

        Failing the primary dimension gives 0; any other shortfall deducts by its weight.
        """
        scored = [dimension for dimension in self.dimensions if dimension.name in values]
        primary = next((dimension for dimension in scored if dimension.name == self.primary), None)
        if primary is None:
            return None
        if not primary.scale.passes(values[primary.name]):
            return 0.0
        lost = sum(d.weight * (d.scale.high - values[d.name]) / (d.scale.high - d.scale.low) for d in scored)
        return 1 - lost / (sum(dimension.weight for dimension in scored) or 1)


def make_rubric(fields: Mapping[str, Any]) -> Rubric:
    return validated(Rubric, fields)


@dataclass(frozen=True)
class RubricVersion:
    key: int
    rubric: Rubric
    version: int
    created_at: datetime
    created_by: str
    retired_at: datetime | None = None

    @property
    def label(self) -> str:
        return f"{self.rubric.name} v{self.version}"


class RubricReadout(Rubric, frozen=True):
    """One saved version of a rubric."""

    version: int
    created_at: datetime
    created_by: str
    retired_at: datetime | None

    @classmethod
    def of(cls, saved: RubricVersion) -> Self:
        return cls(
            **dict(saved.rubric),
            version=saved.version,
            created_at=saved.created_at,
            created_by=saved.created_by,
            retired_at=saved.retired_at,
        )


def page_of_rubrics(
    ctx: Context, name: str | None, cursor: int | None, limit: int, *, superseded: bool = False
) -> Page[RubricReadout]:
    """The current version of each rubric in use, or with `superseded` every version; the last saved first."""
    own = [RubricRow.project_key == ctx.project_key, *([RubricRow.name == name] if name else [])]
    query = select(RubricRow).where(*own)
    if not superseded:
        query = query.where(
            col(RubricRow.key).in_(select(func.max(RubricRow.key)).where(*own).group_by(RubricRow.name)),
            col(RubricRow.retired_at).is_(None),
        )
    rows, following = page_of_rows(ctx, query, RubricRow.key, cursor, limit)
    return Page(items=[RubricReadout.of(_version(row)) for row in rows], next=following)


def rubric_versions(ctx: Context) -> list[RubricVersion]:
    """Every version of every rubric, oldest first."""
    query = select(RubricRow).where(RubricRow.project_key == ctx.project_key).order_by(col(RubricRow.key))
    return [_version(row) for row in ctx.session.exec(query)]


def newest_versions(ctx: Context) -> dict[str, RubricVersion]:
    """The newest version of each rubric, the retired ones included."""
    return {version.rubric.name: version for version in rubric_versions(ctx)}


def current_rubrics(ctx: Context) -> dict[str, RubricVersion]:
    return {name: version for name, version in newest_versions(ctx).items() if not version.retired_at}


def get_rubric(ctx: Context, key: int) -> RubricVersion:
    return _version(own_row(ctx, RubricRow, key, "rubric"))


def rubric_for(rubrics: Mapping[str, RubricVersion], task_type: str | None) -> RubricVersion | None:
    """The rubric for a task type: the newest that is bound to it, else the newest that is bound to none."""
    newest_first = sorted(rubrics.values(), key=lambda version: -version.key)
    bound = [version for version in newest_first if task_type in version.rubric.task_types]
    general = [version for version in newest_first if not version.rubric.task_types]
    return next(iter(bound + general), None)


def displaced_by(ctx: Context, rubric: Rubric) -> list[RubricVersion]:
    """The other rubrics whose runs this one would take over, since they claim the same ones."""
    current = current_rubrics(ctx)
    holders = [rubric_for(current, name) for name in rubric.task_types] or [rubric_for(current, None)]
    # To take a task type from the general rubric is what binding a rubric to it is for.
    rivals = (one for one in holders if one and bool(one.rubric.task_types) == bool(rubric.task_types))
    return list({one.key: one for one in rivals if one.rubric.name != rubric.name}.values())


def takeover_warning(displaced: RubricVersion) -> str:
    return (
        f"It takes over runs that the rubric {displaced.rubric.name} covers now. "
        "Its judge starts without trust, and drives nothing automatic until it has been audited."
    )


def save_rubric(
    ctx: Context, rubric: Rubric, *, reason: str = "", after: int | None = None, take_over: bool = False
) -> RubricVersion:
    """Save the rubric as its next version, unless nothing changed. The primary dimension stays as it is.

    `after` is the version that was edited; 0 for none. Taking runs from a judge in use takes `take_over`.
    """
    others, previous = current_rubrics(ctx), newest_versions(ctx).get(rubric.name)
    if others.pop(rubric.name, None) and previous and previous.rubric == rubric:
        return previous
    if previous and not previous.retired_at and after not in (None, previous.version):
        raise ConflictError(
            f"{previous.created_by} has already saved {previous.label}. Edit that one instead.", code="stale"
        )
    _check_scales(rubric, [other.rubric for other in others.values()])
    judged = {series.dimension for series in all_series(ctx) if series.source == "judge"}
    for displaced in displaced_by(ctx, rubric):
        if not take_over and judged.intersection(one.name for one in displaced.rubric.dimensions):
            raise ConflictError(
                f"{takeover_warning(displaced)} Bind it to other task types, retire {displaced.rubric.name}, "
                "or confirm with take_over.",
                code="confirmation_required",
            )
    row = RubricRow(
        project_key=ctx.project_key,
        name=rubric.name,
        version=previous.version + 1 if previous else 1,
        content=rubric.model_dump(),
        created_by=ctx.actor,
    )
    ctx.session.add(row)
    _declare_scales(ctx, rubric.name, [*(other.rubric for other in others.values()), rubric])
    saved = _version(row)
    history.record(
        ctx,
        "rubric",
        rubric.name,
        "saved",
        f"Saved the rubric {saved.label}",
        reason=Redactor.of(ctx).text(reason),
    )
    return saved


def retire_rubric(ctx: Context, name: str, reason: str = "") -> RubricVersion:
    """Stop using a rubric. Its scores and open audits stay, and saving it again brings it back."""
    others = current_rubrics(ctx)
    if (leaving := others.pop(name, None)) is None:
        raise NotFoundError(f'This project has no rubric "{opening(name, 100)}" in use.')
    row = ctx.session.get_one(RubricRow, leaving.key)
    row.retired_at = now()
    _declare_scales(ctx, name, [other.rubric for other in others.values()])
    reason = Redactor.of(ctx).text(reason)
    history.record(ctx, "rubric", name, "retired", f"Retired the rubric {leaving.label}", reason=reason)
    return _version(row)


def _declare_scales(ctx: Context, leaving: str, standing: list[Rubric]) -> None:
    """Set the standing rubrics' scales, and leave the project measured on what it was.

    A dimension that a rubric drops keeps its scale, which then passes to another rubric or to people.
    """
    known, primary = dimensions(ctx), primary_dimension(ctx).name
    for name, about in known.items():
        if about.rubric == leaving:
            set_scale(ctx, name, about.scale)
    for rubric in standing:
        for dimension in rubric.dimensions:
            set_scale(ctx, dimension.name, dimension.scale, rubric=rubric.name)
    if primary in known and primary_dimension(ctx).name != primary:
        Scoring(primary_dimension=primary).store(ctx)


def _check_scales(rubric: Rubric, others: list[Rubric]) -> None:
    """Refuse a dimension that another rubric scores on a different scale.

    Scores of one name share one chart, so they must share one scale.
    """
    scales = {dimension.name: dimension.scale for dimension in rubric.dimensions}
    for other in others:
        for dimension in other.dimensions:
            if scales.get(dimension.name, dimension.scale) != dimension.scale:
                raise ConflictError(
                    f"The rubric {other.name} scores {dimension.name} as {dimension.scale}, passing from "
                    f"{dimension.pass_mark}. Use the same scale, or another name."
                )


def _version(row: RubricRow) -> RubricVersion:
    return RubricVersion(
        row.key, Rubric(**row.content), row.version, row.created_at, row.created_by, row.retired_at
    )
