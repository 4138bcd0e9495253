"""Traces with no model, tool or agent span, such as health checks. They are kept, but set aside."""

from collections.abc import Collection

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select, update

from core.base.sections import Section
from core.base.workspace import Context
from core.runs.model import Run
from db.tables.runs import RunRow


class Tracing(Section):
    section = "tracing"

    count_background: bool = False


def is_background(run: Run) -> bool:
    only_traced = run.made_from_spans and run.from_spans is None and run.origin != "trial"
    return bool(only_traced and run.steps) and all(step.background_span for step in run.steps)


def set_aside(ctx: Context) -> ColumnElement[bool]:
    """The condition on `RunRow` that a run is set aside in this project, as its index answers it."""
    return _background(ctx) & (col(RunRow.set_aside) == True)  # noqa: E712


def count_set_aside(ctx: Context, after_key: int = 0) -> int:
    query = select(func.count()).select_from(RunRow).where(set_aside(ctx), RunRow.key + 0 > after_key)
    return ctx.session.exec(query).one()


def count_background(ctx: Context, counted: bool) -> None:
    """Make background traces count as runs, or set them aside again: those stored, and those to come."""
    if Tracing.load(ctx) != Tracing.change(ctx, count_background=counted):
        ctx.session.exec(update(RunRow).where(_background(ctx)).values(set_aside=not counted))


def take_as_runs(ctx: Context, keys: Collection[int]) -> None:
    """Count these background traces as runs, whatever the setting."""
    ctx.session.exec(update(RunRow).where(col(RunRow.key).in_(keys)).values(set_aside=None))


def _background(ctx: Context) -> ColumnElement[bool]:
    return (col(RunRow.project_key) == ctx.project_key) & col(RunRow.set_aside).is_not(None)
