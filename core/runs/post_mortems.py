"""What went wrong in one failed run: a model's account, until a person confirms or corrects it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, get_args

from sqlmodel import col, delete, select

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.text import digest
from core.base.workspace import Context
from core.runs.bodies import get_row
from core.runs.redaction import Redactor
from core.runs.units import named
from core.stats.intervals import Estimate, wilson
from db.bulk import chunks
from db.tables.mining import PostMortemRow

Blame = Literal["agent", "user", "tool", "source", "check"]
Status = Literal["suggested", "confirmed", "moved", "corrected"]

LONGEST_CAUSE = 1000
BY_A_MODEL = "model"


@dataclass(frozen=True)
class PostMortem:
    """The step at which a run went wrong, why, and who is at fault. A person's word outranks the model's.

    `by` is "model", or else the reviewer. `cut` says that the model was not shown all of the run.
    `mistake` is the cause without the task's particulars. Send `stamp` back to notice a colleague's change.
    """

    step: str | None
    cause: str
    fault: str
    by: str
    status: Status
    should_have: str
    mistake: str
    reasoning: str
    model: str
    model_step: str | None
    cut: bool
    stamp: str

    @classmethod
    def of(cls, row: PostMortemRow) -> Self:
        step, cause, fault = row.own_step or row.step, row.own_cause or row.cause, row.own_fault or row.fault
        return cls(
            step=step,
            cause=cause,
            fault=fault,
            by=row.reviewed_by or BY_A_MODEL,
            status=_status(row),
            # What the model drew from a cause that a person has replaced no longer holds.
            should_have="" if row.own_cause else row.should_have,
            mistake=row.own_cause or row.mistake,
            reasoning=row.reasoning,
            model=row.model,
            model_step=row.step,
            cut=row.cut,
            stamp=digest([step, cause, fault]),
        )


@dataclass(frozen=True)
class Agreement:
    """How often people kept the model's step, and how often all that it said."""

    step: Estimate
    whole: Estimate


def post_mortems_of(ctx: Context, run_keys: Iterable[int]) -> dict[int, PostMortem]:
    """By the run's key. It does not hide those of runs that wait in an audit."""
    query = select(PostMortemRow).where(PostMortemRow.project_key == ctx.project_key)
    return {
        row.run_key: PostMortem.of(row)
        for keys in chunks(run_keys)
        for row in ctx.session.exec(query.where(col(PostMortemRow.run_key).in_(keys)))
    }


def review(
    ctx: Context, run_id: str, cause: str | None = None, fault: str | None = None, *, seen: str | None = None
) -> PostMortem:
    """Confirm a post-mortem as it stands, or correct its cause or fault. Marking a step moves it."""
    ctx.require("review")
    if (row := ctx.session.get(PostMortemRow, get_row(ctx, run_id).key)) is None:
        raise NotFoundError(f"No model has read {named(run_id)} yet. Learn from failures first.")
    before = PostMortem.of(row)
    if seen not in (None, before.stamp):
        raise ConflictError(f"{before.by} has changed it since you looked. Read it again.", code="stale")
    cause = before.cause if cause is None else Redactor.of(ctx).text(cause.strip())
    if cause != before.cause and not 0 < len(cause) <= LONGEST_CAUSE:
        raise InvalidError(f"Write the cause, in at most {LONGEST_CAUSE:,} characters.")
    if (fault := fault or before.fault) not in get_args(Blame):
        raise InvalidError(f"The fault is one of {', '.join(get_args(Blame))}.")
    changed = (cause, fault) != (before.cause, before.fault)
    if changed or not row.reviewed_by:
        row.own_cause, row.own_fault = cause * (cause != row.cause), fault * (fault != row.fault)
        row.reviewed_by = ctx.actor
        # Its words may quote a customer, and that it has a post-mortem would tell a blind reviewer too much.
        history.record(
            ctx, "run", run_id, "reviewed", f"Reviewed {named(run_id)}", detail={"changed": changed}
        )
    return PostMortem.of(row)


def follow_mark(ctx: Context, run_id: str, reviewer: str | None, step: str | None) -> None:
    """Move a run's post-mortem to the latest step that a person has marked, or with none back again."""
    if row := ctx.session.get(PostMortemRow, get_row(ctx, run_id).key):
        row.own_step = step
        row.reviewed_by = reviewer or (row.reviewed_by if row.own_cause or row.own_fault else None)


def agreement(ctx: Context) -> Agreement:
    """Among the post-mortems that people chose to review. A model that was told their step does not count."""
    reviewed = col(PostMortemRow.reviewed_by).is_not(None), ~col(PostMortemRow.led)
    query = select(PostMortemRow).where(PostMortemRow.project_key == ctx.project_key, *reviewed)
    found = [*map(PostMortem.of, ctx.session.exec(query))]
    return Agreement(
        wilson(sum(one.step == one.model_step for one in found), len(found)),
        wilson(sum(one.status == "confirmed" for one in found), len(found)),
    )


def drop_post_mortems(ctx: Context, run_keys: Iterable[int]) -> None:
    for keys in chunks(run_keys):
        ctx.session.exec(delete(PostMortemRow).where(col(PostMortemRow.run_key).in_(keys)))


def quoting(ctx: Context, run_keys: Iterable[int]) -> list[PostMortemRow]:
    """The post-mortems for which one of these runs was shown as the like success."""
    query = select(PostMortemRow).where(PostMortemRow.project_key == ctx.project_key)
    return [
        row
        for keys in chunks(run_keys)
        for row in ctx.session.exec(query.where(col(PostMortemRow.success_key).in_(keys)))
    ]


def shown_beside(ctx: Context, run_keys: Iterable[int]) -> set[int]:
    """The keys of the like successes that the model read with these runs."""
    query = select(PostMortemRow.success_key).where(PostMortemRow.project_key == ctx.project_key)
    found = (ctx.session.exec(query.where(col(PostMortemRow.run_key).in_(keys))) for keys in chunks(run_keys))
    return {key for keys in found for key in keys if key}


def _status(row: PostMortemRow) -> Status:
    if row.own_cause or row.own_fault:
        return "corrected"
    if row.own_step not in (None, row.step):
        return "moved"
    return "confirmed" if row.reviewed_by else "suggested"
