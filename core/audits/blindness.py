"""Keeping a run's scores from people who may still label it, and noting who has seen them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlmodel import col, select

from core.base import history
from core.base.workspace import Access, Context
from core.runs.turns import conversations_of
from db.bulk import chunks
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow, AuditSightingRow


def hidden_runs(ctx: Context, run_ids: Iterable[str]) -> set[str]:
    """Runs that an audit still wants a label for, and that this actor has neither answered nor revealed.

    It holds for people who are not named as reviewers too: any of them may stand in for one.
    A conversation's turns are hidden with it.
    """
    answered = select(AuditAnswerRow).where(
        AuditAnswerRow.item_key == AuditItemRow.key, AuditAnswerRow.reviewer == ctx.actor
    )
    waiting = col(AuditRow.closed_at).is_(None), ~col(AuditItemRow.done), ~answered.exists()
    run_ids = set(run_ids)
    wholes = _conversations(ctx, run_ids)
    hidden = {item.run_id for item in _unseen(ctx, run_ids | {*wholes.values()}, *waiting)}
    return {run_id for run_id in run_ids if run_id in hidden or wholes.get(run_id) in hidden}


def blinded_history(ctx: Context, wanted: history.HistoryFilter) -> history.HistoryFilter:
    """The filter without the entries on hidden runs. A marked step says that its run failed."""
    return replace(wanted, blind_to=frozenset(hidden_runs(ctx, history.runs_judged(ctx))))


def reveal(ctx: Context, run_id: str) -> None:
    """Show this actor the run's scores. Whatever they then say of it is not blind."""
    if hidden_runs(ctx, [run_id]):
        history.record(ctx, "run", run_id, "revealed", f"Revealed the scores of {run_id} before labelling it")
    _mark_seen(ctx, [run_id, *_conversations(ctx, [run_id]).values()])


def audits_hiding(ctx: Context, hidden: Iterable[str]) -> list[AuditRow]:
    """The audits that still want a label for any of these hidden runs, oldest first."""
    hidden = set(hidden)
    waiting = col(AuditRow.closed_at).is_(None), ~col(AuditItemRow.done)
    items = _unseen(ctx, hidden | {*_conversations(ctx, hidden).values()}, *waiting)
    query = select(AuditRow).where(col(AuditRow.key).in_({item.audit_key for item in items}))
    return list(ctx.session.exec(query.order_by(col(AuditRow.key))))


def reveal_in_report(ctx: Context, audit_id: int, run_ids: Iterable[str]) -> None:
    """Like `reveal`, for the runs that an audit's report holds back, with one entry in the history."""
    if hidden := hidden_runs(ctx, run_ids):
        summary = (
            f"Revealed scores in audit {audit_id}, for {len(hidden):,} of its items that were drawn again"
        )
        history.record(ctx, "audit", str(audit_id), "revealed", summary)
        _mark_seen(ctx, [*hidden, *_conversations(ctx, hidden).values()])


def note_shown(access: Access, run_ids: Iterable[str]) -> None:
    """Note that the actor has seen these runs' scores on a page, unless they are hidden.

    A later label or ruling is not blind.
    """
    with access.read() as ctx:
        run_ids = set(run_ids)
        drawn = {item.run_id for item in _unseen(ctx, run_ids | {*_conversations(ctx, run_ids).values()})}
        shown = drawn - hidden_runs(ctx, drawn)
    if shown:
        with access.write("read") as ctx:
            _mark_seen(ctx, shown)


def note_labels_shown(access: Access, run_ids: Iterable[str]) -> None:
    """Note that the actor has read other people's labels of these runs. A later label is not blind."""
    with access.read() as ctx:
        news = {item.run_id for item in _unseen(ctx, run_ids) if not has_seen(ctx, item, ctx.actor)}
    if news:
        with access.write("read") as ctx:
            _mark_seen(ctx, news, labels_only=True)


def has_seen(ctx: Context, item: AuditItemRow, reviewer: str, *, but_labels: bool = False) -> bool:
    """Whether the reviewer has seen any score of the item, or with `but_labels` any other than people's."""
    sighting = ctx.session.get(AuditSightingRow, (item.key, reviewer))
    return sighting is not None and not (but_labels and sighting.labels_only)


def _conversations(ctx: Context, run_ids: Iterable[str]) -> dict[str, str]:
    return {turn: whole for turn, (whole, _) in conversations_of(ctx, run_ids).items()}


def _mark_seen(ctx: Context, run_ids: Iterable[str], *, labels_only: bool = False) -> None:
    for item in _unseen(ctx, run_ids):
        ctx.session.merge(AuditSightingRow(item_key=item.key, reviewer=ctx.actor, labels_only=labels_only))


def _unseen(ctx: Context, run_ids: Iterable[str], *conditions: Any) -> list[AuditItemRow]:
    """These runs' items in any audit, unless the actor has seen all their scores."""
    seen = select(AuditSightingRow).where(
        AuditSightingRow.item_key == AuditItemRow.key,
        AuditSightingRow.reviewer == ctx.actor,
        ~col(AuditSightingRow.labels_only),
    )
    query = select(AuditItemRow).join(AuditRow).where(AuditRow.project_key == ctx.project_key)
    query = query.where(~seen.exists(), *conditions)
    return [
        item
        for ids in chunks(run_ids)
        for item in ctx.session.exec(query.where(col(AuditItemRow.run_id).in_(ids)))
    ]
