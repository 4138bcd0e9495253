"""Labels: what reviewers submit for an item, their corrections, and a lead's adjudication."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import uuid4

from sqlmodel import col, select

from core.audits.blindness import has_seen, hidden_runs
from core.audits.findings import finding_of
from core.audits.forms import Form, form_of
from core.audits.store import get_item, require_unclosed
from core.base import history
from core.base.errors import ConflictError, InvalidError, TooLargeError
from core.base.text import digest
from core.base.workspace import Context
from core.runs.model import Score
from core.runs.redaction import Redactor
from core.scoring.counting import latest, on_scale, scores_of
from core.scoring.scales import dimensions
from core.scoring.scores import Provenance, add_scores
from db.columns import now
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow
from db.tables.scoring import ScoreRow

LONGEST_NOTE = 2000


@dataclass(frozen=True)
class Submission:
    """What a reviewer submits for one item.

    `values` answers every question of the item's form; None means not applicable. A skip has none.

    `replaces` is the key of the reviewer's answer that their form showed, or 0 if it showed none. If they
    have answered elsewhere since, the submission is refused. None leaves out that check.
    """

    values: Mapping[str, float | None] = field(default_factory=dict)
    skipped: bool = False
    note: str = ""
    id: str = field(default_factory=lambda: uuid4().hex)
    replaces: int | None = None


def submit(ctx: Context, item_key: int, submission: Submission) -> None:
    """Store the actor's label, or a correction of it. Sending one submission twice stores it once."""
    audit, item = get_item(ctx, item_key)
    answers = answers_to(ctx, item)
    if any(answer.submission == submission.id for answer in answers):
        return
    require_unclosed(audit)
    form = form_of(audit, item)
    _check(form, submission)
    last = next((answer for answer in answers[::-1] if answer.reviewer == ctx.actor), None)
    if submission.replaces not in (None, last.key if last else 0):
        raise ConflictError(
            f"This item was answered as {ctx.actor} in another tab or browser while you had it open. "
            "Submit again to replace that answer with yours.",
            code="stale",
        )
    standing = {
        label.dimension: label
        for label in labels_in(ctx, audit, [item.run_id])
        if label.rater == ctx.actor and not label.adjudication
    }
    # An imported label may be dated ahead of this clock, and its correction must still come last.
    at = max([now(), *(label.at for label in standing.values())])

    def scores(values: Mapping[str, float], at: datetime = at) -> list[Score]:
        return [
            _label(ctx, item, digest([item.key, submission.id, name]), name, value, submission.note, at)
            for name, value in values.items()
        ]

    # A value that stays as it was stays as blind as it was.
    before = {name: label.value for name, label in standing.items()}
    given = {name: value for name, value in submission.values.items() if value is not None}
    changed = {name: value for name, value in given.items() if value != before.get(name)}
    inapplicable = [name for name in submission.values if name not in given]
    withdrawn = {name: value for name, value in before.items() if submission.skipped or name in inapplicable}
    provenance = Provenance("audit", audit.key, blind=not has_seen(ctx, item, ctx.actor), rubric=form.rubric)
    add_scores(ctx, scores(changed), provenance)
    if withdrawn:
        # It gives no value that could have been swayed, and must reach figures that read blind rows only.
        add_scores(ctx, scores(withdrawn), replace(provenance, blind=True, withdrawal=True))
    note = Redactor.of(ctx).text(submission.note.strip())
    unchanged = [standing[name] for name in given if name not in changed]
    reworded = unchanged if last and note != last.note else []
    for label in reworded:
        # Only the reason is new. The value keeps its date and blindness, so it counts just as it did.
        add_scores(
            ctx, scores({label.dimension: label.value}, label.at), replace(provenance, blind=label.blind)
        )
    if before and (changed or withdrawn or reworded):
        what = "a label" if changed or withdrawn else "the note on a label"
        summary = f"Corrected {what} of {item.run_id} in audit {audit.key}"
        history.record(ctx, "audit", str(audit.key), "corrected", summary)
    answer = AuditAnswerRow(
        item_key=item.key,
        submission=submission.id,
        reviewer=ctx.actor,
        skipped=submission.skipped,
        not_applicable=inapplicable,
        note=note,
        at=at,
    )
    add_answer(ctx, item, answer)


def adjudicate(
    ctx: Context,
    item_key: int,
    dimension: str,
    value: float,
    *,
    reason: str = "",
    shown: tuple[int, ...] | None = None,
) -> None:
    """Settle an item on one dimension. The ruling counts in place of the labels, which stay on record.

    It is blind if the actor has seen no more than people's labels. `shown` is the `stamp` of the scores
    that they ruled on: if a label or the ruling has changed since, theirs is refused.
    """
    audit, item = get_item(ctx, item_key)
    if hidden_runs(ctx, [item.run_id]):
        raise ConflictError(
            f"This {audit.unit} still waits for a blind label. Adjudicate it once that is in."
        )
    form = form_of(audit, item)
    form.check(dimension, value)
    if shown is not None:
        _require_unchanged(ctx, audit, item, dimension, shown)
    ruling = _label(ctx, item, uuid4().hex, dimension, value, reason, now())
    blind = not has_seen(ctx, item, ctx.actor, but_labels=True)
    add_scores(ctx, [ruling], Provenance("audit", audit.key, blind, adjudication=True, rubric=form.rubric))
    summary = f"Adjudicated {dimension} of {item.run_id} in audit {audit.key}"
    history.record(ctx, "audit", str(audit.key), "adjudicated", summary)


def _require_unchanged(
    ctx: Context, audit: AuditRow, item: AuditItemRow, dimension: str, shown: tuple[int, ...]
) -> None:
    question = next(one for one in form_of(audit, item).questions if one.dimension == dimension)
    labels = (score for score in scores_of(ctx, [item.run_id]) if score.audit_key == audit.key)
    found = finding_of(question, list(on_scale(labels, dimensions(ctx))))
    if found.stamp != shown:
        if found.ruling and found.ruling.key not in shown:
            news = f"{found.ruling.rater} adjudicated this as {found.show(found.ruling)}"
        else:
            news = "A reviewer changed their label"
        raise ConflictError(
            f"{news} while you had it open. Adjudicate again to save your ruling.", code="stale"
        )


def labels_in(ctx: Context, audit: AuditRow, run_ids: Iterable[str]) -> list[ScoreRow]:
    """Each person's standing labels and rulings in this audit."""
    return latest(score for score in scores_of(ctx, run_ids) if score.audit_key == audit.key)


def answers_to(ctx: Context, item: AuditItemRow) -> list[AuditAnswerRow]:
    """Every answer to the item, oldest first."""
    query = select(AuditAnswerRow).where(AuditAnswerRow.item_key == item.key)
    return list(ctx.session.exec(query.order_by(col(AuditAnswerRow.key))))


def standing_answers(ctx: Context, audit: AuditRow) -> dict[int, dict[str, AuditAnswerRow]]:
    """Each reviewer's last answer, by item key and then by name."""
    query = select(AuditAnswerRow).join(AuditItemRow).where(AuditItemRow.audit_key == audit.key)
    answers: dict[int, dict[str, AuditAnswerRow]] = {}
    for answer in ctx.session.exec(query.order_by(col(AuditAnswerRow.key))):
        answers.setdefault(answer.item_key, {})[answer.reviewer] = answer
    return answers


def add_answer(ctx: Context, item: AuditItemRow, answer: AuditAnswerRow) -> None:
    ctx.session.add(answer)
    item.done = len({one.reviewer for one in answers_to(ctx, item)}) >= len(item.reviewers)


def _label(
    ctx: Context, item: AuditItemRow, id: str, dimension: str, value: float, note: str, at: datetime
) -> Score:
    said = {"dimension": dimension, "value": value, "reason": note.strip() or None}
    return Score(id=id, run_id=item.run_id, source="human", rater=ctx.actor, at=at, **said)


def _check(form: Form, submission: Submission) -> None:
    if len(submission.note) > LONGEST_NOTE:
        raise TooLargeError(f"A note takes at most {LONGEST_NOTE:,} characters.")
    if submission.skipped and submission.values:
        raise InvalidError("A skipped item takes no values.")
    for dimension, value in submission.values.items():
        form.check(dimension, value)
    missing = [one.dimension for one in form.questions if one.dimension not in submission.values]
    if missing and not submission.skipped:
        raise InvalidError(f"Score {missing[0]} too, or mark it as not applicable.")
