"""Who has which audit item open, so that people who work at the same time are given different ones.

A hold only steers what is offered. A label is stored whoever holds its item.
"""

from datetime import datetime, timedelta

from pydantic import BaseModel

from core.base.sections import Section
from core.base.workspace import Context
from db.columns import now
from db.tables.audits import AuditItemRow, AuditRow

HELD_MINUTES = 15
# A hold that has lapsed still tells its owner where to resume.
_REMEMBERED = timedelta(days=1)


class Hold(BaseModel, frozen=True):
    audit_key: int
    item_key: int
    reviewer: str
    # Without sign-in, everyone starts with the same name, so the name alone does not tell people apart.
    browser: str
    since: datetime

    @property
    def lapsed(self) -> bool:
        return now() - self.since >= timedelta(minutes=HELD_MINUTES)

    def is_own(self, ctx: Context, browser: str) -> bool:
        return (self.reviewer, self.browser) == (ctx.actor, browser)


class _Holds(Section):
    """Kept in the database, so that all of a deployment's servers see the same."""

    section = "audit holds"

    holds: tuple[Hold, ...] = ()


def holds_in(ctx: Context, audit: AuditRow) -> list[Hold]:
    return [one for one in _Holds.load(ctx).holds if one.audit_key == audit.key]


def hold(ctx: Context, item: AuditItemRow, browser: str, *, take_over: bool = False) -> None:
    """Hold this item for the actor, and release the one that they held in its audit before."""

    def stays(one: Hold) -> bool:
        replaced = one.audit_key == item.audit_key and one.is_own(ctx, browser)
        taken = take_over and one.item_key == item.key
        return not (replaced or taken) and now() - one.since < _REMEMBERED

    new = Hold(audit_key=item.audit_key, item_key=item.key, reviewer=ctx.actor, browser=browser, since=now())
    _Holds(holds=(*filter(stays, _Holds.load(ctx).holds), new)).store(ctx)
