"""Finding audits, their items and their progress, and closing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import Select
from sqlmodel import case, col, func, select

from core.audits.findings import count_unsettled
from core.base import history
from core.base.errors import ConflictError, NotFoundError
from core.base.text import counted
from core.base.workspace import Context
from db.columns import now
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow

_LARGEST_KEY = 2**31
_MOST_LISTED = 100

# For pages, which do not import tables.
Audit = AuditRow
Status = Literal["open", "disputed", "complete", "closed"]


@dataclass(frozen=True)
class Progress:
    audit: AuditRow
    items: int
    done: int
    # A review is one person's label or skip. An item that two reviewers share takes two.
    reviews: int
    reviews_done: int
    unsettled: int

    @property
    def id(self) -> int:
        return self.audit.key

    @property
    def title(self) -> str:
        return title_of(self.audit)

    @property
    def status(self) -> Status:
        """An audit is disputed when all its labels are in, but a disagreement still waits for a ruling.

        Until it is closed, it takes corrections.
        """
        if self.audit.closed_at:
            return "closed"
        return "open" if self.done < self.items else "disputed" if self.unsettled else "complete"

    @property
    def in_words(self) -> str:
        """Such as "12 of 20 runs reviewed", or "19 of 40 reviews done" where reviewers share items."""
        if self.reviews == self.items:
            return f"{self.done:,} of {counted(self.items, self.audit.unit)} reviewed"
        return f"{self.reviews_done:,} of {self.reviews:,} reviews done"


def title_of(audit: AuditRow) -> str:
    if audit.rollout_key:
        return f"Rollout audit {audit.key}"
    kind = "Weekly audit" if audit.weekly else "Audit" if audit.random else "Fault queue"
    return f"{kind} {audit.key}"


def other_unit_note(audit: AuditRow, unit: str) -> str:
    """What it means that the audit was drawn in another unit than the project's. Empty if it was not."""
    if audit.unit == unit:
        return ""
    return (
        f"This audit drew {audit.unit}s, and the project now counts {unit}s. "
        f"Its labels are kept, but count in no figure about {unit}s."
    )


def period_of(audit: AuditRow) -> str:
    first = audit.since and f"{audit.since:%Y-%m-%d}"
    last = audit.until and f"{audit.until - timedelta(microseconds=1):%Y-%m-%d}"
    if first and last:
        return f"{first} to {last}"
    return f"from {first}" if first else f"up to {last}" if last else "all time"


def get_audit(ctx: Context, audit_id: int | str) -> AuditRow:
    """The project's audit with this id, which may also be given as it stands in a URL."""
    text = str(audit_id)
    is_key = text.isdecimal() and len(text) <= len(str(_LARGEST_KEY)) and int(text) < _LARGEST_KEY
    audit = ctx.session.get(AuditRow, int(text)) if is_key else None
    if audit is None or audit.project_key != ctx.project_key:
        raise NotFoundError(f"This project has no audit {audit_id}.")
    return audit


def get_item(ctx: Context, item_key: int) -> tuple[AuditRow, AuditItemRow]:
    query = select(AuditRow, AuditItemRow).join(AuditItemRow).where(AuditItemRow.key == item_key)
    found = ctx.session.exec(query.where(AuditRow.project_key == ctx.project_key)).first()
    if found is None:
        raise NotFoundError("This project has no such audit item.")
    return found[0], found[1]


def items_of(ctx: Context, audit: AuditRow) -> list[AuditItemRow]:
    query = select(AuditItemRow).where(AuditItemRow.audit_key == audit.key)
    return list(ctx.session.exec(query.order_by(col(AuditItemRow.position))))


def list_audits(ctx: Context) -> list[Progress]:
    """The latest 100 audits, newest first."""
    query = select(AuditRow).where(AuditRow.project_key == ctx.project_key)
    return progress_of_each(
        ctx, list(ctx.session.exec(query.order_by(col(AuditRow.key).desc()).limit(_MOST_LISTED)))
    )


def open_audits(ctx: Context) -> list[Progress]:
    """The audits that still wait for labels, newest first."""
    waiting = select(AuditItemRow).where(AuditItemRow.audit_key == AuditRow.key, ~col(AuditItemRow.done))
    query = select(AuditRow).where(AuditRow.project_key == ctx.project_key, col(AuditRow.closed_at).is_(None))
    return progress_of_each(
        ctx, list(ctx.session.exec(query.where(waiting.exists()).order_by(col(AuditRow.key).desc())))
    )


def progress_of(ctx: Context, audit: AuditRow) -> Progress:
    return progress_of_each(ctx, [audit])[0]


def require_unclosed(audit: AuditRow) -> None:
    if audit.closed_at:
        raise ConflictError(f"{title_of(audit)} has been closed, so it takes no more labels.")


def close_audit(ctx: Context, audit_id: int) -> None:
    """Close an audit for good, since the scores of its runs are no longer hidden.

    Its labels keep counting.
    """
    audit = get_audit(ctx, audit_id)
    if audit.closed_at is None:
        audit.closed_at = now()
        progress = progress_of(ctx, audit)
        summary = f"Closed {progress.title.lower()} with {progress.in_words}"
        history.record(ctx, "audit", str(audit.key), "closed", summary)


def progress_of_each(ctx: Context, audits: Sequence[AuditRow]) -> list[Progress]:
    named, done = func.json_array_length(AuditItemRow.reviewers), col(AuditItemRow.done)
    wanted = case((named > 1, named), else_=1)
    answered = select(func.count(col(AuditAnswerRow.reviewer).distinct()))
    given = answered.where(AuditAnswerRow.item_key == AuditItemRow.key).scalar_subquery()
    totals = (
        func.count(),
        func.count(case((done, 1))),
        func.sum(wanted),
        func.sum(case((done, wanted), else_=given)),
    )
    audit_key = col(AuditItemRow.audit_key)
    query = Select[Any](audit_key, *totals).where(audit_key.in_([audit.key for audit in audits]))
    ctx.session.flush()
    rows = ctx.session.connection().execute(query.group_by(audit_key))
    counts = {row[0]: [*map(int, row[1:])] for row in rows}
    unsettled = count_unsettled(ctx, audits)
    return [Progress(audit, *[*counts.get(audit.key, [0] * 4), unsettled[audit.key]]) for audit in audits]
