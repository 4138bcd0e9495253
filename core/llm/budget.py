"""The daily budget. A call's highest possible cost is committed before the call is made."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Annotated, Final
from uuid import uuid4

from pydantic import Field
from sqlmodel import col, func, select

from core.base.figures import dollars
from core.base.sections import Section
from core.base.text import counted
from core.base.webhook import announce, awaits
from core.base.workspace import Context
from core.llm.failures import ModelError
from core.llm.models import Dollars
from db.columns import now
from db.tables.llm import SpendingRow

Spending = SpendingRow  # For pages, which may not import the tables.

_SPENT: Final = "budget.spent"
_WHAT_TO_DO = "Raise it on the Judge page, or wait until midnight UTC."


class Budget(Section):
    section = "budget"

    daily_calls: Annotated[int, Field(ge=0, le=10**9)] = 2000
    daily_usd: Dollars = 5


@dataclass(frozen=True)
class Spent:
    """Today's spending, beside its limits. What calls under way have `reserved` is not part of `usd`."""

    calls: int
    usd: float
    budget: Budget
    reserved: float = 0

    @property
    def calls_left(self) -> int:
        return max(self.budget.daily_calls - self.calls, 0)

    @property
    def usd_left(self) -> float:
        return max(self.budget.daily_usd - self.usd, 0)

    @property
    def share(self) -> float:
        """The share spent of whichever limit is nearer, from 0 to 1.

        Models without a price go on under a limit of $0, so that one is spent only by a cost.
        """
        of_calls = self.calls / self.budget.daily_calls if self.budget.daily_calls else 1
        of_money = self.usd / self.budget.daily_usd if self.budget.daily_usd else float(self.usd > 0)
        return min(max(of_calls, of_money), 1)


@dataclass(frozen=True)
class Reservation:
    id: str
    day: date
    stage: str
    model: str
    usd: float
    # After this it counts as spent: its process must have died, and the provider may bill the call.
    until: datetime


class _UnderWay(Section):
    """The reservations of calls under way, in all processes. The day's spending rows include them."""

    section = "calls under way"

    calls: tuple[Reservation, ...] = ()

    @classmethod
    def live(cls, ctx: Context) -> list[Reservation]:
        return [call for call in cls.load(ctx).calls if call.day == now().date() and call.until > now()]


class ReservedError(ModelError):
    """The money for a call is there, but calls under way have reserved it. Most will come back."""

    def __init__(self) -> None:
        super().__init__("rate limit", "Calls under way hold the rest of today's budget. Try again shortly.")


def spent_today(ctx: Context) -> Spent:
    query = select(func.sum(SpendingRow.calls), func.sum(SpendingRow.usd))
    query = query.where(SpendingRow.project_key == ctx.project_key, SpendingRow.day == now().date())
    calls, usd = ctx.session.exec(query).one()
    reserved = sum(call.usd for call in _UnderWay.live(ctx))
    return Spent(calls or 0, max(round((usd or 0.0) - reserved, 12), 0.0), Budget.load(ctx), reserved)


def spending(ctx: Context, days: int = 30) -> list[SpendingRow]:
    """Recent spending by day, stage and model, oldest first, without what calls under way have reserved."""
    query = select(SpendingRow).where(SpendingRow.project_key == ctx.project_key)
    query = query.where(SpendingRow.day > now().date() - timedelta(days))
    # Copies, since the stored rows keep the reservations.
    stored = ctx.session.exec(query.order_by(col(SpendingRow.day)))
    rows = {(row.day, row.stage, row.model): SpendingRow(**row.model_dump()) for row in stored}
    for call in _UnderWay.live(ctx):
        if row := rows.get((call.day, call.stage, call.model)):
            row.usd = max(round(row.usd - call.usd, 12), 0)
    return list(rows.values())


def allow(spent: Spent, stage: str, model: str, usd: float, longest_s: float) -> Reservation:
    """The reservation to commit, if the budget has room for it."""
    if not spent.calls_left:
        limit = counted(spent.budget.daily_calls, "call")
        raise ModelError("budget spent", f"Today's budget of {limit} is spent. {_WHAT_TO_DO}")
    if usd > spent.usd_left:
        left = f"{dollars(spent.usd_left)} is left of today's budget of {dollars(spent.budget.daily_usd)}"
        raise ModelError("budget spent", f"{left}, and a call may cost {dollars(usd)}. {_WHAT_TO_DO}")
    if usd and spent.reserved and usd > spent.usd_left - spent.reserved:
        raise ReservedError
    return Reservation(uuid4().hex, now().date(), stage, model, usd, now() + timedelta(seconds=longest_s))


def commit(ctx: Context, reserved: Reservation) -> None:
    row = _row(ctx, reserved.day, reserved.stage, reserved.model)
    row.calls += 1
    row.usd += reserved.usd
    if reserved.usd:
        _UnderWay(calls=(*_UnderWay.live(ctx), reserved)).store(ctx)


def awaits_announcement(ctx: Context) -> bool:
    return awaits(ctx, _SPENT, str(now().date()))


def announce_spent(ctx: Context) -> None:
    """Announce on the webhook that today's budget is spent, at most once a day."""
    spent = spent_today(ctx)
    used = f"{counted(spent.calls, 'call')} for an estimated {dollars(spent.usd)}"
    summary = f"Today's budget is spent: {used}. {_WHAT_TO_DO}"
    announce(ctx, _SPENT, summary, {"calls": spent.calls, "usd": spent.usd}, key=str(now().date()))


def settle(ctx: Context, reserved: Reservation, usd: float, tokens: int = 0) -> None:
    """Replace the reserved cost with the real one. The call counts either way."""
    row = _row(ctx, reserved.day, reserved.stage, reserved.model)
    # Rounding leaves no dust behind a call that turned out to be free.
    row.usd = max(round(row.usd - reserved.usd + usd, 12), 0)
    row.tokens += tokens
    if reserved.usd:
        _UnderWay(calls=tuple(call for call in _UnderWay.live(ctx) if call.id != reserved.id)).store(ctx)


def count_cache_hit(ctx: Context, stage: str, model: str) -> None:
    _row(ctx, now().date(), stage, model).cache_hits += 1


def _row(ctx: Context, day: date, stage: str, model: str) -> SpendingRow:
    row = ctx.session.get(SpendingRow, (ctx.project_key, day, stage, model))
    row = row or SpendingRow(project_key=ctx.project_key, day=day, stage=stage, model=model)
    ctx.session.add(row)
    return row
