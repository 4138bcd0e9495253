"""What a new scale or rubric would do to stored scores, open audits and the judge, before it is saved."""

from sqlalchemy import case, select
from sqlmodel import col, func

from core.audits.forms import forms_of
from core.audits.store import open_audits
from core.base.text import counted
from core.base.workspace import Context
from core.scoring.rescaling import on_dimension, within
from core.scoring.rubrics import Rubric, displaced_by, takeover_warning
from core.scoring.scales import Scale, dimensions
from db.tables.scoring import ScoreRow


def of_scale(ctx: Context, name: str, scale: Scale) -> list[str]:
    """A sentence for each effect of giving the dimension this scale. Empty if it has none."""
    about = dimensions(ctx).get(name)
    if about is None or about.scale == scale:
        return []
    old, new, value = within(about.scale), within(scale), col(ScoreRow.value)
    passed, passes = old & about.scale.passing(value), new & scale.passing(value)
    kinds = [old, new, passed, passes, new & ~old, old & ~new, old & passes & ~passed, passed & new & ~passes]
    query = select(*(func.count(case((kind, 1))) for kind in kinds)).where(on_dimension(ctx, name))
    counts = ctx.session.connection().execute(query.where(~col(ScoreRow.withdrawal))).one()
    before, after, passing_before, passing_after, *moves = counts
    effects = [
        "would begin to count",
        "would no longer count",
        "that failed would pass",
        "that passed would fail",
    ]
    lines = [
        f"{counted(n, 'stored score')} on {name} {does}." for n, does in zip(moves, effects, strict=True) if n
    ]
    if lines:
        lines.append(
            f"{passing_after:,} of {after:,} would pass, where {passing_before:,} of {before:,} do now."
        )
    if scale.sign != about.scale.sign:
        better = "higher" if scale.higher_is_better else "lower"
        lines.append(f"Every comparison on {name} would take {better} as better.")
    for audit in open_audits(ctx):
        asked = [
            one.scale for form in forms_of(audit.audit) for one in form.questions if one.dimension == name
        ]
        if other := next((one for one in asked if (one.low, one.high) != (scale.low, scale.high)), None):
            lines.append(
                f"{audit.title} is open, and would go on asking for {name} as {other}. "
                "Its labels would be read on the new scale, and any off it refused. "
                "Close it and draw another."
            )
    return lines


def of_rubric(ctx: Context, rubric: Rubric) -> list[str]:
    scales = (line for one in rubric.dimensions for line in of_scale(ctx, one.name, one.scale))
    return [*map(takeover_warning, displaced_by(ctx, rubric)), *scales]
