"""GET /v1/history."""

from typing import Annotated

from fastapi import Query

from api.paging import KNOWN_FILTERS, Cursor, Limit, Since, Until
from api.routing import Reader, Router
from core.audits.blindness import blinded_history
from core.base import history
from core.base.history import HistoryEntry, HistoryFilter
from core.base.paging import DEFAULT_PAGE, Page

router = Router(tags=["history"])


@router.get("/history", dependencies=[KNOWN_FILTERS])
def list_history(
    caller: Reader,
    q: Annotated[str, Query(description="Text in the summary, the reason or the subject's id.")] = "",
    subject: str | None = None,
    subject_id: str | None = None,
    action: str | None = None,
    actor: str | None = None,
    since: Since = None,
    until: Until = None,
    cursor: Cursor = None,
    limit: Limit = DEFAULT_PAGE,
) -> Page[HistoryEntry]:
    """List who decided what, when and why, newest first.

    Entries on a run that waits for the caller's blind label are left out until it has one.
    """
    with caller.read() as ctx:
        wanted = HistoryFilter(subject, subject_id, action, actor, since, until, q)
        return history.page_of_entries(ctx, blinded_history(ctx, wanted), cursor, limit)
