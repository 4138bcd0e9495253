"""The reason that a person gives for a decision, as the history keeps it."""

from core.base.errors import InvalidError
from core.base.workspace import Context
from core.runs.redaction import Redactor

LONGEST_REASON = 5000


def checked_reason(ctx: Context, reason: str, *, required: bool = True) -> str:
    if required and not reason.strip():
        raise InvalidError("Give a reason. It is kept in the history.", code="reason_required")
    if len(reason) > LONGEST_REASON:
        raise InvalidError(f"Keep the reason within {LONGEST_REASON:,} characters.")
    return Redactor.of(ctx).text(reason.strip())
