"""Labels that were made blind elsewhere, stored with the audit that drew their runs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import uuid4

from core.audits.blindness import has_seen
from core.audits.forms import form_of, forms_of
from core.audits.labels import add_answer, labels_in, standing_answers
from core.audits.store import get_audit, items_of, require_unclosed
from core.base.workspace import Context
from core.runs.model import Score
from core.runs.records import Record, Rejected
from core.scoring.scores import Provenance
from db.tables.audits import AuditAnswerRow


@dataclass
class Sorted:
    labels: defaultdict[Provenance, list[Record]] = field(default_factory=lambda: defaultdict(list))
    rejected: list[Rejected] = field(default_factory=list)
    unasked: set[str] = field(default_factory=set)  # Dimensions that the audit does not ask about.

    @property
    def warnings(self) -> list[str]:
        return [
            f"This audit does not ask about {name}. Those labels are kept, but complete none of its runs."
            for name in sorted(self.unasked)
        ]


def check_takes_labels(ctx: Context, audit_id: int) -> None:
    require_unclosed(get_audit(ctx, audit_id))


def sort_labels(ctx: Context, audit_id: int, records: Iterable[Record | Rejected]) -> Sorted:
    """People's scores of drawn runs, by the provenance to store them with. The rest is rejected."""
    audit = get_audit(ctx, audit_id)
    require_unclosed(audit)
    items = {item.run_id: item for item in items_of(ctx, audit)}
    result = Sorted()
    for record in records:
        if isinstance(record, Rejected):
            result.rejected.append(record)
        elif not isinstance(score := record.item, Score):
            result.rejected.append(Rejected(record.where, "an audit takes scores; import runs without it"))
        elif why := _objection(score, drawn=score.run_id in items, audit_id=audit.key):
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


def _objection(score: Score, *, drawn: bool, audit_id: int) -> str | None:
    if not drawn:
        return f"run {score.run_id} was not drawn for audit {audit_id}"
    if score.source != "human":
        return (
            f"an audit takes human scores only, and this score of run {score.run_id} is the {score.source}'s"
        )
    if score.step is not None:
        return f"an audit scores whole runs, and this score is for step {score.step} of run {score.run_id}"
    return None
