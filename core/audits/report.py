"""An audit's findings in words and tables, the same on the page and in the file."""

from dataclasses import dataclass, field

from core.audits.blindness import note_labels_shown, note_shown
from core.audits.estimate import TrueRate, true_rate
from core.audits.forms import forms_of
from core.audits.plans import STRATIFIERS, Plan
from core.audits.store import get_audit, other_unit_note, period_of
from core.audits.summary import Result, Summary, rater_name, summarise
from core.base.figures import moment
from core.base.text import counted, opening
from core.base.workspace import Access
from core.runs.units import unit_name
from core.scoring.scales import primary_dimension

_TASK = 90
_REASON = 300


@dataclass(frozen=True)
class Table:
    """One table of a report. With `run_ids`, each row is of that run, and begins with its name."""

    title: str
    header: list[str]
    rows: list[list[str]]
    run_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    project: str
    summary: Summary
    # Those that the audit asks about, the primary one first.
    dimensions: list[str]
    project_unit: str = "run"

    @property
    def unit(self) -> str:
        """What the audit drew, which the project may no longer count."""
        return self.summary.progress.audit.unit

    @property
    def why_no_rate(self) -> str:
        """Why the corrected rate is not shown, or empty when it may be."""
        if self.summary.progress.audit.rollout_key:
            return "These labels correct the judge's scores in one rollout. Its page has the result."
        if not self.summary.progress.audit.random:
            return (
                f"These {self.unit}s are suspects, so their labels stay out of trust and the corrected rate."
            )
        if note := other_unit_note(self.summary.progress.audit, self.project_unit):
            return note
        if self.summary.hidden_with_answers:
            return (
                f"The corrected rate is held back: it would give away labels of {self.unit}s hidden from you."
            )
        return "" if self.summary.progress.done else "The corrected rate shows once there are labels."

    @property
    def headline(self) -> str:
        progress = self.summary.progress
        early = progress.audit.closed_at and progress.done < progress.items
        ending = ", then closed" if early else ""
        return f"{progress.done:,} of {counted(progress.items, self.unit)} reviewed{ending}"

    @property
    def detail(self) -> str:
        summary = self.summary
        unsettled = sum(finding.unsettled for _, finding in summary.disputes)
        facts = [
            ("Reviewers skipped {}.", len(summary.skips), "item"),
            ("Scores were seen before labelling on {}.", summary.not_blind, self.unit),
            ("Reviewers disagree on {}.", len(summary.disputes), "score"),
            ("That leaves {} to adjudicate.", unsettled, "disagreement"),
            ("The judge and people disagree on pass or fail for {}.", len(summary.judge_disputes), "score"),
            ("Hidden from you until labelled: {}.", summary.hidden, self.unit),
        ]
        told = [fact.format(counted(count, noun)) for fact, count, noun in facts if count]
        return " ".join(told) or "No skips and no disagreements."

    @property
    def method(self) -> str:
        audit = self.summary.progress.audit
        plan = Plan.model_validate(audit.plan)
        ways = []
        if plan.strata:
            ways.append("stratified by " + " and ".join(STRATIFIERS[name].lower() for name in plan.strata))
        if plan.oversample > 1:
            ways.append(f"with likely failures {plan.oversample:g} times as often")
        how = f"at random, {', '.join(ways) or 'all equally likely'}" if audit.random else "as suspects"
        if audit.rollout_key:
            how = "at random from both sides of a rollout"
        rubrics = ", ".join(form.rubric for form in forms_of(audit) if form.rubric)
        pool = counted(audit.population, self.unit)
        return (
            f"{self.summary.progress.items:,} of {pool} ({period_of(audit)}), "
            f"drawn {how}, by {audit.drawn_by} on {moment(audit.drawn_at)} UTC with seed {audit.seed}."
        ) + (f" Scored on {rubrics}." if rubrics else "")

    @property
    def tables(self) -> list[Table]:
        """The report's tables that have rows."""
        tables = [self._disputes(), self._judge_disputes(), self._skips(), self._shares(), self._results()]
        return [table for table in tables if table.rows]

    def _of_results(self, title: str, header: list[str], rows: list[tuple[Result, list[str]]]) -> Table:
        cells = [[result.shown_id, *row] for result, row in rows]
        return Table(title, [self.unit.title(), *header], cells, [result.item.run_id for result, _ in rows])

    def _disputes(self) -> Table:
        rows = []
        for result, one in self.summary.disputes:
            ruled = f"{one.show(one.ruling)}, by {one.ruling.rater}" if one.ruling else "not yet"
            why = one.ruling.reason or "" if one.ruling else ""
            rows.append((result, [one.question.dimension, one.said, ruled, why]))
        return self._of_results(
            "Where reviewers disagree", ["Dimension", "Labels", "Adjudicated", "Why"], rows
        )

    def _judge_disputes(self) -> Table:
        rows = []
        for result, one in self.summary.judge_disputes:
            why = opening(one.judge.reason or "", _REASON) if one.judge else ""
            rows.append((result, [one.question.dimension, one.verdict, one.show(one.judge), why]))
        header = ["Dimension", "People", "Judge", "The judge's reason"]
        return self._of_results("Where the judge disagrees", header, rows)

    def _skips(self) -> Table:
        rows = [(result, [one.reviewer, one.note]) for result, one in self.summary.skips]
        return self._of_results("Skips", ["Reviewer", "Note"], rows)

    def _shares(self) -> Table:
        rows = [
            [
                rater_name(name),
                f"{share.assigned or 'any'}",
                f"{share.answered - share.skipped}",
                f"{share.skipped}",
            ]
            for name, share in sorted(self.summary.shares.items())
        ]
        return Table("Reviewers", ["Reviewer", "Assigned", "Scored", "Skipped"], rows)

    def _results(self) -> Table:
        random = self.summary.progress.audit.random
        rows = []
        for result in self.summary.results:
            named = len(result.findings) > 1
            scores = [
                f"{one.question.dimension}: " * named + one.verdict for one in result.findings if one.verdict
            ]
            status = "skipped" if all(one.skipped for one in result.answers) else "not applicable"
            verdict = ", ".join(scores) or (status if result.answers else "not labelled")
            drawn = (
                ["", ""]
                if result.sealed
                else [result.item.stratum, f"{result.item.chance * 100:.3g}%" * random]
            )
            blind = "" if result.blind else " (not blind)"
            rows.append((result, [opening(result.task, _TASK), verdict + blind, result.notes, *drawn]))
        header = ["Task", "People", "Notes", "Drawn as", "Chance"]
        return self._of_results(f"{self.unit.title()}s", header, rows)


def open_report(access: Access, audit_id: int) -> Report:
    """Build the audit's report, and note that the actor has now seen the scores in it."""
    with access.read() as ctx:
        audit = get_audit(ctx, audit_id)
        summary = summarise(ctx, audit)
        primary, unit = primary_dimension(ctx).name, unit_name(ctx)
    note_shown(access, [result.item.run_id for result in summary.results if not result.sealed])
    shared = (
        one for one in summary.results if any(answer.reviewer != access.actor for answer in one.answers)
    )
    note_labels_shown(access, [result.item.run_id for result in shared if result.sealed])
    asked = dict.fromkeys(question.dimension for form in forms_of(audit) for question in form.questions)
    return Report(access.project, summary, sorted(asked, key=lambda name: name != primary), unit)


def rate_in(access: Access, report: Report, dimension: str) -> TrueRate | None:
    """The audit's true rate on one dimension, or None where `why_no_rate` has a reason."""
    if report.why_no_rate:
        return None
    with access.read() as ctx:
        return true_rate(ctx, dimension=dimension, audit_key=report.summary.progress.id)
