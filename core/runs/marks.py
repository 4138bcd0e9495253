"""Where a reviewer says a run went wrong. Marks are rows of the history, so no figure can count them."""

from core.base import history
from core.base.errors import NotFoundError
from core.base.workspace import Context
from core.runs.bodies import get_run
from core.runs.post_mortems import follow_mark
from core.runs.tree import nodes
from core.runs.units import named

_MARKED = "marked"
_MOST_READ = 1000


def mark_step(ctx: Context, run_id: str, ref: str | None) -> None:
    """Mark the step where a run went wrong, in place of this reviewer's earlier mark.

    The run's post-mortem moves there. Without a step, it takes the mark back.
    """
    if ref is None:
        summary = f"Took back the mark on {named(run_id)}"
    else:
        summary = f"Marked step {step_number(ctx, run_id, ref)} of {named(run_id)}"
    if marks(ctx, run_id).get(ctx.actor) != ref:
        history.record(ctx, "run", run_id, _MARKED, summary, detail={"step": ref})
        follow_mark(ctx, run_id, *latest_mark(ctx, run_id))


def marks(ctx: Context, run_id: str) -> dict[str, str]:
    """The step that each reviewer last marked, the newest mark last."""
    latest: dict[str, str | None] = {}
    for row in history.entries(ctx, history.HistoryFilter("run", run_id, _MARKED), limit=_MOST_READ):
        latest.setdefault(row.actor, row.detail["step"])
    return {reviewer: ref for reviewer, ref in reversed(latest.items()) if ref}


def latest_mark(ctx: Context, run_id: str) -> tuple[str | None, str | None]:
    """The reviewer and the step of the newest mark that stands."""
    return next(reversed(marks(ctx, run_id).items()), (None, None))


def step_number(ctx: Context, run_id: str, ref: str) -> int:
    """The number that the run's page gives this step, or a `NotFoundError`."""
    for number, node in enumerate(nodes(get_run(ctx, run_id)), 1):
        if node.ref == ref:
            return number
    raise NotFoundError(f"Run {run_id} has no step {ref}.")
