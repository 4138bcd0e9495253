"""Changing a dimension's scale, and with it which of its stored scores count."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from sqlalchemy import ColumnElement, and_
from sqlmodel import col, func, select

from core.base import history
from core.base.errors import ConflictError
from core.base.text import counted
from core.base.validation import validated
from core.base.workspace import Context
from core.runs.model import Source
from core.scoring.guessing import note_scores
from core.scoring.lookup import index_keys
from core.scoring.scales import (
    Dimension,
    Scale,
    dimension_of,
    dimension_rows,
    dimensions,
    get_dimension,
    has_own_scale,
)
from core.scoring.series import refresh_observations
from db.tables.scoring import AHEAD_OF_RUN, DimensionRow, ScoreRow

_STRAYS_NAMED = 5


def set_scale(ctx: Context, name: str, scale: Scale, *, rubric: str | None = None) -> None:
    row = dimension_rows(ctx, [name]).get(name) or DimensionRow(project_key=ctx.project_key, name=name)
    before = dimension_of(row)
    row.declared, row.declared_by_rubric = scale.model_dump(), rubric
    ctx.session.add(row)
    if before.inferred or before.scale != scale:
        recount(ctx, row, before.scale)
        if rubric is None:
            row.off_scale_checked = row.off_scale
            summary = f"Set the scale of {name}: {scale}, where {scale.pass_rule} passes"
            history.record(ctx, "dimension", name, "changed", summary, detail=row.declared)


def edit_scale(ctx: Context, name: str, **fields: Any) -> None:
    """Set the scale of a dimension that no rubric describes. `fields` are those of a `Scale`."""
    found = dimensions(ctx).get(name)
    if found and found.rubric:
        raise ConflictError(f"The rubric {found.rubric} sets the scale of {name}. Edit the rubric instead.")
    set_scale(ctx, name, validated(Scale, fields))


def accept_off_scale(ctx: Context, name: str) -> None:
    """Record a person's word that the scores off the scale are mistakes, so that nobody is asked again."""
    row = dimension_rows(ctx).get(get_dimension(ctx, name).name)
    if row and row.off_scale != row.off_scale_checked:
        row.off_scale_checked = row.off_scale
        summary = f"Left {counted(row.off_scale, 'score')} off the scale of {name} uncounted"
        history.record(ctx, "dimension", name, "checked", summary)


def note_stored(
    ctx: Context, scores: Iterable[Mapping[str, Any]], *, same_file: bool
) -> dict[str, Dimension]:
    """Take note of scores that were just stored. Returns their dimensions, as they stand now."""
    by_dimension = defaultdict(list)
    for score in scores:
        if not has_own_scale(score["dimension"], score["source"]):
            by_dimension[score["dimension"]].append((score["source"], score["value"]))
    rows, found = dimension_rows(ctx, by_dimension), {}
    for name, own in by_dimension.items():
        row = rows.get(name) or DimensionRow(project_key=ctx.project_key, name=name)
        ctx.session.add(row)
        before = dimension_of(row).scale
        if not row.declared:
            note_scores(row, own, same_file=same_file)
        scale = dimension_of(row).scale
        narrower = scale.low > before.low or scale.high < before.high
        if (name in rows and narrower) or (
            row.off_scale and (scale.low, scale.high) != (before.low, before.high)
        ):
            recount(ctx, row, before)
        else:
            row.off_scale += sum(not scale.spans(value) for _, value in own)
        found[name] = dimension_of(row)
    return found


def guess_again(ctx: Context, row: DimensionRow) -> None:
    """Guess the scale from the stored scores alone, as if they had come in one file."""
    before, kinds = dimension_of(row).scale, (col(ScoreRow.source), col(ScoreRow.value))
    counts = ctx.session.exec(
        select(*kinds, func.count()).where(on_dimension(ctx, row.name)).group_by(*kinds)
    )
    row.guess = {"own_scale": True} if row.guess.get("own_scale") else {}
    row.lowest_seen, row.highest_seen, row.only_whole_seen = None, None, True
    note_scores(
        row, [one for source, value, count in counts for one in [(source, value)] * count], same_file=True
    )
    recount(ctx, row, before)


def off_scale_scores(ctx: Context, dimension: Dimension, limit: int = _STRAYS_NAMED) -> Sequence[ScoreRow]:
    """The latest scores that are off the dimension's scale."""
    query = select(ScoreRow).where(on_dimension(ctx, dimension.name), ~within(dimension.scale))
    return ctx.session.exec(query.order_by(col(ScoreRow.key).desc()).limit(limit)).all()


def off_scale_warning(dimension: Dimension, examples: Sequence[tuple[str, float]], count: int) -> str:
    """What to tell whoever sent scores that are off the scale. `examples` are run ids with their values."""
    named = ", ".join(f"{value:g} for run {run_id}" for run_id, value in examples[:_STRAYS_NAMED])
    return (
        f"{counted(count, 'score is', 'scores are')} off the scale of {dimension.name}, "
        f"which is {dimension.scale}"
        + f": {named}" * bool(named)
        + ". Such a score is kept, but counts in nothing until a reviewer widens the scale under Rubrics."
    )


def newly_off_scale(ctx: Context, before: Mapping[str, Dimension]) -> list[str]:
    """A warning for each dimension that has more scores off its scale than it had `before`."""
    return [
        off_scale_warning(
            one,
            [(score.run_id, score.value) for score in off_scale_scores(ctx, one, min(count, _STRAYS_NAMED))],
            count,
        )
        for name, one in dimensions(ctx).items()
        if (count := one.off_scale - (before[name].off_scale if name in before else 0)) > 0
    ]


def on_dimension(ctx: Context, name: str) -> ColumnElement[bool]:
    """The condition for the scores that the dimension's scale applies to."""
    sources = [source for source in get_args(Source) if not has_own_scale(name, source)]
    return and_(
        col(ScoreRow.project_key) == ctx.project_key,
        col(ScoreRow.source).in_(sources),
        col(ScoreRow.dimension) == name,
    )


def within(scale: Scale) -> ColumnElement[bool]:
    return col(ScoreRow.value).between(scale.low, scale.high)


def recount(ctx: Context, row: DimensionRow, before: Scale) -> None:
    """Derive the observations again where a score has come onto the scale or left it."""
    own, after = on_dimension(ctx, row.name), dimension_of(row).scale
    row.off_scale = ctx.session.exec(select(func.count()).where(own, ~within(after))).one()
    row.off_scale_checked = min(row.off_scale_checked, row.off_scale)
    moved = (within(before) & ~within(after)) | (within(after) & ~within(before))
    keys = index_keys(ctx, ctx.session.exec(select(ScoreRow.run_id).where(own, moved).distinct()).all())
    refresh_observations(ctx, {run_id: key for run_id, key in keys.items() if key != AHEAD_OF_RUN})
