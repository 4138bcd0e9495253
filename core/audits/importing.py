"""Labels that were made blind elsewhere, stored with the audit that drew their runs."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from uuid import uuid4

from core.audits.blindness import has_seen
from core.audits.forms import form_of, forms_of
from core.audits.labels import add_answer, labels_in, standing_answers
from core.audits.store import get_audit, items_of, require_unclosed
from core.base.workspace import Context
from core.runs.model import Score
from core.runs.records import Record, Rejected
from core.runs.units import joined_id
from core.scoring.scores import Provenance
from db.tables.audits import AuditAnswerRow, AuditRow


@dataclass
class Sorted:
    labels: defaultdict[Provenance, list[Record]] = field(default_factory=lambda: defaultdict(list))
    rejected: list[Rejected] = field(default_factory=list)
    unasked: set[str] = field(default_factory=set)  # Dimensions that the audit does not ask about.
    unit: str = "run"

    @property
    def warnings(self) -> list[str]:
        return [
            f"This audit does not ask about {name}. Those labels are kept, but complete none of its "
            f"{self.unit}s."
            for name in sorted(self.unasked)
        ]


def check_takes_labels(ctx: Context, audit_id: int) -> None:
    require_unclosed(get_audit(ctx, audit_id))


def sort_labels(ctx: Context, audit_id: int, records: Iterable[Record | Rejected]) -> Sorted:
    """People's scores of drawn runs, by the provenance to store them with. The rest is rejected."""
    audit = get_audit(ctx, audit_id)
    require_unclosed(audit)
    items = {item.run_id: item for item in items_of(ctx, audit)}
    result = Sorted(unit=audit.unit)
    for record in records:
        if isinstance(record, Rejected):
            result.rejected.append(record)
        elif not isinstance(record.item, Score):
            result.rejected.append(Rejected(record.where, "an audit takes scores; import runs without it"))
        elif why := _objection(score := _as_drawn(record.item, items), audit, drawn=score.run_id in items):
            result.rejected.append(Rejected(record.where, why))
        else:
            item = items[score.run_id]
            form = form_of(audit, item)
            if not (asked := form.asks(score.dimension)):
                result.unasked.add(score.dimension)
            blind = not has_seen(ctx, item, score.rater)
            provenance = Provenance("audit", audit.key, blind, rubric=form.rubric if asked else None)
            # The same row may have been imported before as a plain score.
            own = score.model_copy(update={"id": score.id and f"{score.id} in audit {audit.key}"})
            result.labels[provenance].append(Record(record.where, own))
    return result


def count_as_progress(ctx: Context, audit_id: int) -> None:
    """Give each rater of a label that an item asks for an answer to it, unless they have one that fits."""
    audit = get_audit(ctx, audit_id)
    items = {item.run_id: item for item in items_of(ctx, audit)}
    answers = standing_answers(ctx, audit)
    forms = forms_of(audit)
    labels = {
        (one.run_id, one.rater): one
        for one in labels_in(ctx, audit, items)
        if not one.adjudication and forms[items[one.run_id].form].asks(one.dimension)
    }
    for (run_id, rater), label in labels.items():
        item = items[run_id]
        answer = answers.get(item.key, {}).get(rater)
        if answer is None or answer.skipped:
            filed = AuditAnswerRow(
                item_key=item.key, submission=uuid4().hex, reviewer=rater, note=label.reason or ""
            )
            add_answer(ctx, item, filed)


def _as_drawn(score: Score, drawn: Container[str]) -> Score:
    """The score, made one of a drawn conversation if it gives that one's own id as a run's."""
    if score.run_id in drawn or joined_id(score.run_id) not in drawn:
        return score
    return score.model_copy(update={"run_id": joined_id(score.run_id), "conversation_id": score.run_id})


def _objection(score: Score, audit: AuditRow, *, drawn: bool) -> str | None:
    unit = "conversation" if score.conversation_id else "run"
    named = f"{unit} {score.conversation_id or score.run_id}"
    if not drawn:
        return f"{named} was not drawn for audit {audit.key}" + f", which drew {audit.unit}s" * (
            unit != audit.unit
        )
    if score.source != "human":
        return f"an audit takes human scores only, and this score of {named} is the {score.source}'s"
    if score.step is not None:
        return f"an audit scores whole {audit.unit}s, and this score is for step {score.step} of {named}"
    return None
