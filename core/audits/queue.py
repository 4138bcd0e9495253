"""One reviewer's share of an audit, and their place in it."""

from dataclasses import dataclass
from typing import Literal

from core.audits.blindness import has_seen
from core.audits.forms import Form, form_of
from core.audits.labels import labels_in, standing_answers
from core.audits.store import items_of
from core.base.workspace import Context
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow

State = Literal["waiting", "labelled", "skipped"]


@dataclass(frozen=True)
class Entry:
    item: AuditItemRow
    answer: AuditAnswerRow | None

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


def queue_of(ctx: Context, audit: AuditRow, *, standing_in_for: str | None = None) -> list[Entry]:
    """What the actor has answered, and what waits for them, in the audit's order."""
    answers = standing_answers(ctx, audit)
    entries = []
    for item in items_of(ctx, audit):
        given = answers.get(item.key, {})
        yet_to_answer = set(item.reviewers) - given.keys()
        asked = not item.reviewers or bool(yet_to_answer & {ctx.actor, standing_in_for})
        if ctx.actor in given or (asked and not item.done):
            entries.append(Entry(item, given.get(ctx.actor)))
    return entries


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
