"""What an audit found, as far as the actor may know it."""

from collections import defaultdict
from dataclasses import dataclass, replace

from core.audits.blindness import hidden_runs
from core.audits.forms import Question, form_of
from core.audits.labels import standing_answers
from core.audits.store import Progress, items_of, progress_of
from core.base.workspace import Context
from core.runs.bodies import find_rows
from core.scoring.counting import consensus, latest, on_scale, scores_of
from core.scoring.scales import dimensions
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


@dataclass(frozen=True)
class Result:
    """An item whose scores the actor may see."""

    item: AuditItemRow
    task: str
    rubric: str | None
    answers: list[AuditAnswerRow]
    findings: list[ItemScores]
    # Until people are through with it, other scores and the stratum are left out: a ruling can then be blind.
    sealed: bool
    shown_id: str = ""

    @property
    def blind(self) -> bool:
        return all(label.blind for finding in self.findings for label in finding.labels)

    @property
    def notes(self) -> str:
        return "\n".join(f"{rater_name(one.reviewer)}: {one.note}" for one in self.answers if one.note)


@dataclass
class Share:
    """One reviewer's work."""

    assigned: int = 0
    answered: int = 0
    skipped: int = 0


@dataclass(frozen=True)
class Summary:
    progress: Progress
    results: list[Result]
    # Of the items that the actor must not see yet, only these counts are told.
    hidden: int
    # Those of them that are half done in this audit.
    hidden_with_answers: int
    shares: dict[str, Share]

    @property
    def findings(self) -> list[tuple[Result, ItemScores]]:
        return [(result, finding) for result in self.results for finding in result.findings]

    @property
    def not_blind(self) -> int:
        return sum(not result.blind for result in self.results)

    @property
    def skips(self) -> list[tuple[Result, AuditAnswerRow]]:
        return [(result, answer) for result in self.results for answer in result.answers if answer.skipped]

    @property
    def disputes(self) -> list[tuple[Result, ItemScores]]:
        return [(result, finding) for result, finding in self.findings if finding.people_differ]

    @property
    def judge_disputes(self) -> list[tuple[Result, ItemScores]]:
        return [(result, finding) for result, finding in self.findings if finding.judge_differs]


def rater_name(rater: str) -> str:
    return rater or "unnamed"


def summarise(ctx: Context, audit: AuditRow) -> Summary:
    items = items_of(ctx, audit)
    answers = standing_answers(ctx, audit)
    hidden = hidden_runs(ctx, (item.run_id for item in items))
    runs = find_rows(ctx, (item.run_id for item in items if item.run_id not in hidden))
    scores = defaultdict(list)
    for score in on_scale(scores_of(ctx, runs), dimensions(ctx)):
        if score.step is None and (score.source != "human" or score.audit_key == audit.key):
            scores[score.run_id].append(score)

    results = []
    shares: defaultdict[str, Share] = defaultdict(Share)
    for item in items:
        given = list(answers.get(item.key, {}).values())
        for name in item.reviewers:
            shares[name].assigned += 1
        for answer in given:
            shares[answer.reviewer].answered += 1
            shares[answer.reviewer].skipped += answer.skipped
        if item.run_id in runs:
            form = form_of(audit, item)
            findings = [_finding(question, scores[item.run_id]) for question in form.questions]
            sealed = not (item.done or audit.closed_at) or any(one.unsettled for one in findings)
            if sealed:
                findings = [replace(one, judge=None, environment=None) for one in findings]
            run = runs[item.run_id]
            results.append(Result(item, run.task, form.rubric, given, findings, sealed, run.shown_id))
    half_done = [item for item in items if item.key in answers and not item.done and not audit.closed_at]
    with_answers = sum(item.run_id in hidden for item in half_done)
    return Summary(progress_of(ctx, audit), results, len(hidden), with_answers, dict(shares))


def _finding(question: Question, scores: list[ScoreRow]) -> ItemScores:
    own = [one for one in scores if one.dimension == question.dimension]
    about = sorted(latest(own), key=lambda one: (one.at, one.key))
    blind = latest(one for one in own if one.source == "human" and not one.adjudication and one.blind)
    labels = [one for one in about if one.source == "human" and not one.adjudication]
    last = {"ruling" if one.adjudication else one.source: one for one in about}
    by_name = sorted(labels, key=lambda label: label.rater)
    return ItemScores(
        question, by_name, last.get("ruling"), last.get("judge"), last.get("environment"), blind
    )
