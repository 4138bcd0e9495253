"""One reviewer's share of an audit, and their place in it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from core.audits.blindness import has_seen
from core.audits.forms import Form, form_of
from core.audits.holds import Hold, hold, holds_in
from core.audits.labels import labels_in, standing_answers
from core.audits.store import get_audit, items_of
from core.base.workspace import Access, Context
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow

State = Literal["waiting", "labelled", "skipped"]


@dataclass(frozen=True)
class Entry:
    item: AuditItemRow
    answer: AuditAnswerRow | None
    # The people who have it open, if their answers are all that it still needs.
    open_with: Sequence[str] = ()

    @property
    def state(self) -> State:
        return "waiting" if self.answer is None else "skipped" if self.answer.skipped else "labelled"


@dataclass(frozen=True)
class Sheet:
    """An item's form with the reviewer's own earlier answer, and nobody else's."""

    form: Form
    values: dict[str, float | None]
    note: str
    blind: bool


@dataclass(frozen=True)
class Place:
    """Where a reviewer is in an audit. Without a `current` entry, nothing is free for them to label."""

    audit: AuditRow
    queue: list[Entry]
    current: Entry | None
    # What would be in the queue if colleagues did not have it open.
    open_elsewhere: list[Entry]
    needs_hold: bool
    # How many items left the queue, because colleagues have answered them or have them open.
    with_colleagues: int


@dataclass(frozen=True)
class Seat:
    """One person's browser, at one audit."""

    audit_id: int
    browser: str = ""
    standing_in_for: str | None = None


def queue_of(
    ctx: Context, audit: AuditRow, *, standing_in_for: str | None = None, browser: str = ""
) -> list[Entry]:
    """What the actor has answered, and what waits for them, in the audit's order."""
    answers = standing_answers(ctx, audit)
    others = [one for one in holds_in(ctx, audit) if not (one.lapsed or one.is_own(ctx, browser))]
    entries = []
    for item in items_of(ctx, audit):
        given = answers.get(item.key, {})
        yet_to_answer = set(item.reviewers) - given.keys()
        asked = not item.reviewers or bool(yet_to_answer & {ctx.actor, standing_in_for})
        if ctx.actor in given:
            entries.append(Entry(item, given[ctx.actor]))
        elif asked and not item.done:
            entries.append(Entry(item, None, _open_with(ctx, item, given.keys(), others)))
    return entries


def _open_with(ctx: Context, item: AuditItemRow, answered: Collection[str], holds: list[Hold]) -> list[str]:
    names = {one.reviewer for one in holds if one.item_key == item.key and one.reviewer not in answered}
    full = ctx.actor in names or len(names) + len(answered) >= len(item.reviewers)
    return sorted(names) if full else []


def open_place(access: Access, seat: Seat, *, position: int | None = None) -> Place:
    """The actor's place, as `take_place` gives it. It writes only if they do not hold that item yet."""
    with access.read() as ctx:
        place = _find_place(ctx, seat, position, None)
    if not place.needs_hold:
        return place
    with access.write() as ctx:
        return take_place(ctx, seat, position=position)


def take_place(ctx: Context, seat: Seat, *, position: int | None = None, after: int | None = None) -> Place:
    """Move the actor to an item, and keep it from colleagues if it waits for a label.

    That is the item at `position` if it is free, else the next free one past `after`, else where they were.
    """
    place = _find_place(ctx, seat, position, after)
    if place.current and place.needs_hold:
        hold(ctx, place.current.item, seat.browser)
    return place


def take_over(ctx: Context, seat: Seat) -> None:
    """Give the actor an item that a colleague has open, unless another has come free meanwhile."""
    place = take_place(ctx, seat)
    if place.current is None and place.open_elsewhere:
        hold(ctx, place.open_elsewhere[0].item, seat.browser, take_over=True)


def _find_place(ctx: Context, seat: Seat, position: int | None, after: int | None) -> Place:
    audit = get_audit(ctx, seat.audit_id)
    entries = queue_of(ctx, audit, standing_in_for=seat.standing_in_for, browser=seat.browser)
    queue = [entry for entry in entries if not entry.open_with]
    own = {one.item_key: one for one in holds_in(ctx, audit) if one.is_own(ctx, seat.browser)}
    asked = [entry for entry in queue if entry.item.position == position]
    resumed = [entry for entry in queue if after is None and entry.item.key in own and not entry.answer]
    current = next(iter(asked + resumed), None) or next_waiting(queue, -1 if after is None else after)
    held = {key for key, one in own.items() if not one.lapsed}
    needs_hold = current is not None and current.answer is None and current.item.key not in held
    names = {ctx.actor, seat.standing_in_for}
    offered = sum(not item.reviewers or not names.isdisjoint(item.reviewers) for item in items_of(ctx, audit))
    elsewhere = [entry for entry in entries if entry.open_with]
    return Place(audit, queue, current, elsewhere, needs_hold, max(offered - len(queue), 0))


def next_waiting(queue: list[Entry], after: int = -1) -> Entry | None:
    """The first entry that waits past that position, or else the first that was left behind."""
    waiting = [entry for entry in queue if entry.state == "waiting"]
    return min(waiting, key=lambda entry: entry.item.position <= after, default=None)


def sheet_of(ctx: Context, audit: AuditRow, entry: Entry) -> Sheet:
    form = form_of(audit, entry.item)
    own = [one for one in labels_in(ctx, audit, [entry.item.run_id]) if one.rater == ctx.actor]
    values: dict[str, float | None] = dict.fromkeys(entry.answer.not_applicable if entry.answer else [])
    values |= {one.dimension: one.value for one in own if not one.adjudication}
    note = entry.answer.note if entry.answer else ""
    return Sheet(form, values, note, blind=not has_seen(ctx, entry.item, ctx.actor))
