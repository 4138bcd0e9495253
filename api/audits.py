"""/v1/audits: draw, follow and close. People give their labels on the Audit page."""

from api.paging import KNOWN_FILTERS, Cursor, Limit
from api.routing import Reader, Reviewer, Router
from core.audits import drawing, store
from core.audits.plans import Plan
from core.audits.readouts import AuditReadout, DrawnAudit, page_of_audits
from core.base.paging import DEFAULT_PAGE, Page

router = Router(prefix="/audits", tags=["audits"])


class AuditPlan(Plan):
    """What to draw, and from whom labels are wanted. Without a period, it draws from all runs."""


@router.get("", dependencies=[KNOWN_FILTERS])
def list_audits(caller: Reader, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE) -> Page[AuditReadout]:
    """List audits with their progress, newest first."""
    with caller.read() as ctx:
        return page_of_audits(ctx, cursor, limit)


@router.post("")
def draw_audit(caller: Reviewer, plan: AuditPlan) -> DrawnAudit:
    """Draw an audit. The same seed on the same runs draws the same."""
    with caller.write() as ctx:
        return DrawnAudit.read(ctx, drawing.draw(ctx, plan).key)


@router.get("/{audit}")
def get_audit(caller: Reader, audit: int) -> DrawnAudit:
    """Read an audit with its runs. Its labels are at /scores?audit=."""
    with caller.read() as ctx:
        return DrawnAudit.read(ctx, audit)


@router.post("/{audit}/close")
def close_audit(caller: Reviewer, audit: int) -> DrawnAudit:
    """Take no more labels, and stop hiding the scores of the audit's runs."""
    with caller.write() as ctx:
        store.close_audit(ctx, audit)
        return DrawnAudit.read(ctx, audit)
