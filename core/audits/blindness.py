"""Keeping a run's scores from people who may still label it, and noting who has seen them."""

from collections.abc import Iterable
from typing import Any

from sqlmodel import col, select

from core.base import history
from core.base.workspace import Access, Context
from db.bulk import chunks
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow, AuditSightingRow


def hidden_runs(ctx: Context, run_ids: Iterable[str]) -> set[str]:
    """Runs that an audit still wants a label for, and that this actor has neither answered nor revealed.

    It holds for people who are not named as reviewers too: any of them may stand in for one.
    """
    answered = select(AuditAnswerRow).where(
        AuditAnswerRow.item_key == AuditItemRow.key, AuditAnswerRow.reviewer == ctx.actor
    )
    waiting = col(AuditRow.closed_at).is_(None), ~col(AuditItemRow.done), ~answered.exists()
    return {item.run_id for item in _unseen(ctx, run_ids, *waiting)}


def reveal(ctx: Context, run_id: str) -> None:
    """Show this actor the run's scores. Whatever they then say of it is not blind."""
    if hidden_runs(ctx, [run_id]):
        history.record(ctx, "run", run_id, "revealed", f"Revealed the scores of {run_id} before labelling it")
    _mark_seen(ctx, [run_id])


def note_shown(access: Access, run_ids: Iterable[str]) -> None:
    """Note that the actor has seen these runs' scores on a page, unless they are hidden.

    A later label or ruling is not blind.
    """
    with access.read() as ctx:
        drawn = {item.run_id for item in _unseen(ctx, run_ids)}
        shown = drawn - hidden_runs(ctx, drawn)
    if shown:
        with access.write("read") as ctx:
            _mark_seen(ctx, shown)


def has_seen(ctx: Context, item: AuditItemRow, reviewer: str) -> bool:
    return ctx.session.get(AuditSightingRow, (item.key, reviewer)) is not None


def _mark_seen(ctx: Context, run_ids: Iterable[str]) -> None:
    ctx.session.add_all(
        AuditSightingRow(item_key=item.key, reviewer=ctx.actor) for item in _unseen(ctx, run_ids)
    )


def _unseen(ctx: Context, run_ids: Iterable[str], *conditions: Any) -> list[AuditItemRow]:
    """These runs' items in any audit, unless the actor has seen their scores."""
    seen = select(AuditSightingRow).where(
        AuditSightingRow.item_key == AuditItemRow.key, AuditSightingRow.reviewer == ctx.actor
    )
    query = select(AuditItemRow).join(AuditRow).where(AuditRow.project_key == ctx.project_key)
    query = query.where(~seen.exists(), *conditions)
    return [
        item
        for ids in chunks(run_ids)
        for item in ctx.session.exec(query.where(col(AuditItemRow.run_id).in_(ids)))
    ]
