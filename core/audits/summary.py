"""What an audit found, as far as the actor may know it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.audits.blindness import audits_hiding, hidden_runs
from core.audits.findings import ItemScores, finding_of, rater_name
from core.audits.forms import form_of
from core.audits.labels import standing_answers
from core.audits.store import Progress, items_of, progress_of, title_of
from core.base.workspace import Context
from core.runs.bodies import find_rows
from core.scoring.counting import on_scale, scores_of
from core.scoring.scales import dimensions
from db.tables.audits import AuditAnswerRow, AuditItemRow, AuditRow


@dataclass(frozen=True)
class Result:
    """An item, with as much of what was said of it as the actor may see."""

    item: AuditItemRow
    task: str
    rubric: str | None
    answers: list[AuditAnswerRow]
    findings: list[ItemScores]
    # Until people are through with it, other scores and the stratum are left out: a ruling can then be blind.
    sealed: bool
    shown_id: str = ""
    # The actor may still label its run blind, so it has no scores or notes but their own.
    held_back: bool = False
    # The rulings among those that are left out, as the dimension and who ruled.
    rulings_held_back: Sequence[tuple[str, str]] = ()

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
    # The runs that this audit still wants a blind label for, which the actor could give.
    waiting: set[str]
    shares: dict[str, Share]
    # The titles of the other audits that want blind labels for runs of this one.
    held_back_by: list[str]

    @property
    def held_back(self) -> list[Result]:
        return [result for result in self.results if result.held_back]

    @property
    def drawn_again(self) -> list[str]:
        """The ids of the runs whose scores are held back only for the sake of another audit."""
        return [one.item.run_id for one in self.held_back if one.item.run_id not in self.waiting]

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


def summarise(ctx: Context, audit: AuditRow) -> Summary:
    items = items_of(ctx, audit)
    answers = standing_answers(ctx, audit)
    hidden = hidden_runs(ctx, (item.run_id for item in items))
    unfinished = (item for item in items if not (item.done or audit.closed_at))
    waiting = hidden & {item.run_id for item in unfinished if ctx.actor not in answers.get(item.key, {})}
    runs = find_rows(
        ctx, (item.run_id for item in items if item.run_id not in waiting or item.key in answers)
    )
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
        if run := runs.get(item.run_id):
            form = form_of(audit, item)
            findings = [finding_of(question, scores[item.run_id]) for question in form.questions]
            sealed = not (item.done or audit.closed_at) or any(one.unsettled for one in findings)
            if sealed:
                findings = [replace(one, judge=None, environment=None) for one in findings]
            result = Result(item, run.task, form.rubric, given, findings, sealed, run.shown_id)
            results.append(_held_back(result, ctx.actor) if item.run_id in hidden else result)
    others = [title_of(one) for one in audits_hiding(ctx, hidden - waiting)]
    return Summary(progress_of(ctx, audit), results, waiting, dict(shares), others)


def _held_back(result: Result, actor: str) -> Result:
    """The result without anything that could sway the actor's next label. What they said themselves stays."""
    answers = [
        one if one.reviewer == actor else AuditAnswerRow(**one.model_dump(exclude={"note"}))
        for one in result.answers
    ]
    findings = [
        finding_of(one.question, [label for label in one.labels if label.rater == actor])
        for one in result.findings
    ]
    rulings = [(one.question.dimension, one.ruling.rater) for one in result.findings if one.ruling]
    return replace(
        result, answers=answers, findings=findings, sealed=True, held_back=True, rulings_held_back=rulings
    )
