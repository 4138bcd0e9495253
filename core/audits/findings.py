"""What people and the judge said of an audit's item, and whether people disagree."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, func, select

from core.audits.forms import Question, forms_of
from core.base.workspace import Context
from core.runs.bodies import find_rows
from core.scoring.counting import consensus, latest, on_scale
from core.scoring.lookup import of_runs
from core.scoring.scales import dimensions
from db.bulk import chunks
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow
from db.tables.scoring import ScoreRow


@dataclass(frozen=True)
class ItemScores:
    """One item on one dimension. `judge` and `environment` are their latest scores.

    `labels` are people's latest, and `blind_labels` their latest blind ones, on which trust and rates rest.
    """

    question: Question
    labels: list[ScoreRow]
    ruling: ScoreRow | None
    judge: ScoreRow | None
    environment: ScoreRow | None
    blind_labels: list[ScoreRow]

    @property
    def stamp(self) -> tuple[int, ...]:
        """Changes whenever one of people's labels or the ruling does."""
        return tuple(one.key for one in (*self.labels, self.ruling) if one)

    @property
    def value(self) -> float | None:
        counting = [self.ruling] if self.ruling else self.labels
        return consensus(counting) if counting else None

    @property
    def people_differ(self) -> bool:
        """Whether the reviewers disagree.

        On a continuous scale nobody gives the same number, so there only pass and fail count.
        """
        scale = self.question.scale
        return any(
            len({one.value if scale.whole else scale.passes(one.value) for one in labels}) > 1
            for labels in (self.labels, self.blind_labels)
        )

    @property
    def unsettled(self) -> bool:
        return self.people_differ and self.ruling is None

    @property
    def judge_differs(self) -> bool:
        """Whether the judge passes the run and people fail it, or the reverse."""
        if self.judge is None or self.value is None:
            return False
        return self.question.scale.passes(self.value) != self.question.scale.passes(self.judge.value)

    def show(self, score: ScoreRow | None) -> str:
        return self.question.scale.show(score.value) if score else ""

    @property
    def verdict(self) -> str:
        if self.value is None:
            return ""
        return "disputed" if self.unsettled else self.question.scale.show(self.value)

    @property
    def said(self) -> str:
        now = {label.rater: self.show(label) for label in self.labels}
        for first in self.blind_labels:
            if (later := now.get(first.rater)) != self.show(first):
                now[first.rater] = f"{self.show(first)} (later {later}, not blind)"
        return ", ".join(f"{rater_name(rater)}: {value}" for rater, value in sorted(now.items()))


def rater_name(rater: str) -> str:
    return rater or "unnamed"


def finding_of(question: Question, scores: list[ScoreRow]) -> ItemScores:
    own = [one for one in scores if one.dimension == question.dimension]
    about = sorted(latest(own), key=lambda one: (one.at, one.key))
    blind = latest(one for one in own if one.source == "human" and not one.adjudication and one.blind)
    labels = [one for one in about if one.source == "human" and not one.adjudication]
    last = {"ruling" if one.adjudication else one.source: one for one in about}
    by_name = sorted(labels, key=lambda label: label.rater)
    return ItemScores(
        question, by_name, last.get("ruling"), last.get("judge"), last.get("environment"), blind
    )


def count_unsettled(ctx: Context, audits: Sequence[AuditRow]) -> Counter[int]:
    """How many disagreements between reviewers wait for a ruling, by the key of their audit."""
    by_key = {audit.key: audit for audit in audits}
    item = col(AuditItemRow.audit_key), col(AuditItemRow.run_id), col(AuditItemRow.form)
    answered = select(*item).join(AuditAnswerRow).where(col(AuditItemRow.audit_key).in_(by_key))
    by_several = answered.group_by(*item).having(func.count(col(AuditAnswerRow.reviewer).distinct()) > 1)
    if not (shared := ctx.session.exec(by_several).all()):
        return Counter()
    labels, known = defaultdict(list), dimensions(ctx)
    for ids in chunks({run_id for _, run_id, _ in shared}):
        rows = ctx.session.exec(
            select(ScoreRow).where(of_runs(ctx, ids), col(ScoreRow.audit_key).in_(by_key))
        )
        for label in on_scale(rows, known):
            labels[label.audit_key, label.run_id].append(label)
    forms = {key: forms_of(by_key[key]) for key in {key for key, _, _ in shared}}
    unsettled = [
        (key, run_id)
        for key, run_id, form in shared
        for question in forms[key][form].questions
        if finding_of(question, labels[key, run_id]).unsettled
    ]
    stored = find_rows(ctx, {run_id for _, run_id in unsettled})
    return Counter(key for key, run_id in unsettled if run_id in stored)
