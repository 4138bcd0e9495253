"""Finding audits, their items and their progress, and closing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlmodel import case, col, func, select

from core.base import history
from core.base.errors import ConflictError, NotFoundError
from core.base.workspace import Context
from db.columns import now
from db.tables.audits import AuditItemRow, AuditRow

_LARGEST_KEY = 2**31
_MOST_LISTED = 100

# For pages, which do not import tables.
Audit = AuditRow


@dataclass(frozen=True)
class Progress:
    audit: AuditRow
    items: int
    done: int

    @property
    def id(self) -> int:
        return self.audit.key

    @property
    def title(self) -> str:
        return title_of(self.audit)

    @property
    def status(self) -> Literal["open", "complete", "closed"]:
        """Whether the audit is open, complete or closed. A complete audit still takes corrections."""
        return "closed" if self.audit.closed_at else "open" if self.done < self.items else "complete"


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
        raise ConflictError(f"{title_of(audit)} is closed, and takes no more labels.")


def close_audit(ctx: Context, audit_id: int) -> None:
    """Close an audit for good, since the scores of its runs are no longer hidden.

    Its labels keep counting.
    """
    audit = get_audit(ctx, audit_id)
    if audit.closed_at is None:
        audit.closed_at = now()
        progress = progress_of(ctx, audit)
        summary = f"Closed {progress.title.lower()} with {progress.done:,} of {progress.items:,} done"
        history.record(ctx, "audit", str(audit.key), "closed", summary)


def progress_of_each(ctx: Context, audits: Sequence[AuditRow]) -> list[Progress]:
    query = select(AuditItemRow.audit_key, func.count(), func.count(case((col(AuditItemRow.done), 1))))
    query = query.where(col(AuditItemRow.audit_key).in_([audit.key for audit in audits]))
    counts = {
        key: (items, done)
        for key, items, done in ctx.session.exec(query.group_by(col(AuditItemRow.audit_key)))
    }
    return [Progress(audit, *counts.get(audit.key, (0, 0))) for audit in audits]
