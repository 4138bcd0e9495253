"""States that no decision brings about, and that the webhook announces: audits, trust and the budget."""

from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from core.audits.ledger import load_ledger
from core.audits.trust import standing
from core.base.webhook import Event, Webhook, announce, awaits
from core.base.workspace import Access, Context
from core.llm.budget import announce_spent, awaits_announcement, spent_today
from core.monitoring.agenda import audit_items
from core.scoring.series import all_series
from db.columns import now

_TRUST_EVENTS: tuple[Event, Event] = ("trust.earned", "trust.lost")


class _Notice(NamedTuple):
    event: Event
    key: str
    summary: str
    detail: dict[str, Any]


def announce_notices(access: Access) -> None:
    with access.read() as ctx:
        if not Webhook.load(ctx).url:
            return
        notices = [one for one in (*_audits(ctx), *_trust(ctx)) if awaits(ctx, one.event, one.key)]
        spent = spent_today(ctx)
        broke = spent.calls and spent.share >= 1 and awaits_announcement(ctx)
    if notices or broke:
        with access.write() as ctx:
            for notice in notices:
                announce(ctx, notice.event, notice.summary, notice.detail, key=notice.key)
            if broke:
                announce_spent(ctx)


def _audits(ctx: Context) -> Iterator[_Notice]:
    """A notice once a week, for as long as an audit waits to be drawn or scored."""
    if item := next(audit_items(ctx), None):
        yield _Notice("audit.due", f"{now():%G-%V}", f"{item.headline}. {item.detail}", item.view)


def _trust(ctx: Context) -> Iterator[_Notice]:
    """A notice for each judge that has earned or lost trust.

    A judge's messages alternate, so the outbox itself tells what was last said of it.
    """
    labelled = cache(lambda dimension: load_ledger(ctx, dimension).judged)
    # Without a labelled run, a judge was never trusted.
    for series in (
        one for one in all_series(ctx) if one.source == "judge" and one.judge in labelled(one.dimension)
    ):
        turns = ((_TRUST_EVENTS[turn % 2], f"{series.key} {turn}") for turn in count())
        event, key = next(turn for turn in turns if awaits(ctx, *turn))
        found = standing(ctx, series.judge, series.dimension)
        trusted = found.trust == "trusted"
        if event == _TRUST_EVENTS[not trusted]:
            state = "now" if trusted else "no longer"
            summary = f"On {series.dimension}, {series} is {state} trusted. {found.reason}"
            detail = {"judge": series.judge, "dimension": series.dimension, "trust": found.trust}
            yield _Notice(event, key, summary, detail)
