"""The values that the filters of the run list offer."""

from collections import Counter
from dataclasses import dataclass

from sqlmodel import col, select

from core.base.text import as_text
from core.base.workspace import Context
from core.runs.concealment import concealed
from core.runs.search import facet_values, tool_names
from db.tables.runs import RunRow

_LATEST = 2000
_MOST_FEATURES = 200
_LONGEST_FEATURE = 100


@dataclass(frozen=True)
class Choices:
    """Tenants, models and features have no index, so they are those of the latest real traffic."""

    versions: list[str]
    task_types: list[str]
    tools: list[str]
    tenants: list[str]
    models: list[str]
    # As "name=value".
    features: list[str]


def has_trial_runs(ctx: Context) -> bool:
    """Whether any run of a trial may be listed."""
    query = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.origin == "trial")
    return ctx.session.exec(query.where(~concealed(ctx)).limit(1)).first() is not None


def filter_choices(ctx: Context) -> Choices:
    query = select(RunRow.tenant, RunRow.model, RunRow.features)
    query = query.where(RunRow.project_key == ctx.project_key, RunRow.origin != "trial", RunRow.in_sight())
    latest = ctx.session.exec(query.order_by(col(RunRow.started_at).desc()).limit(_LATEST)).all()
    features = Counter(
        f"{name}={as_text(value)}" for _, _, own in latest for name, value in own.items() if value is not None
    )
    return Choices(
        facet_values(ctx, "version"),
        facet_values(ctx, "task_type"),
        tool_names(ctx),
        sorted({tenant for tenant, _, _ in latest if tenant}),
        sorted({model for _, model, _ in latest if model}),
        sorted(one for one, _ in features.most_common(_MOST_FEATURES) if len(one) <= _LONGEST_FEATURE),
    )
