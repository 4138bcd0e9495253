"""An audit's findings in words and tables, the same on the page and in the file."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from core.audits.blindness import note_labels_shown, note_shown, reveal_in_report
from core.audits.estimate import TrueRate, true_rate
from core.audits.findings import rater_name
from core.audits.forms import forms_of
from core.audits.plans import STRATIFIERS, Plan
from core.audits.store import get_audit, other_unit_note, period_of
from core.audits.summary import Result, Summary, summarise
from core.base.figures import moment
from core.base.text import counted, opening
from core.base.workspace import Access
from core.runs.units import unit_name
from core.scoring.scales import primary_dimension

_TASK = 90
_REASON = 300
HELD_BACK = "held back"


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
        """Why the true rate is not shown, or empty when it may be."""
        if self.summary.progress.audit.rollout_key:
            return "These labels correct the judge's scores in one rollout, whose page has the result."
        if not self.summary.progress.audit.random:
            return (
                f"These {self.unit}s were picked because they look suspect. They are not a random sample, "
                "so their labels are not used for the judge's trust or the true rate."
            )
        if note := other_unit_note(self.summary.progress.audit, self.project_unit):
            return note
        if any(one.item.run_id in self.summary.waiting for one in self.summary.held_back):
            return (
                f"The true rate is held back, because it could give away colleagues' labels of {self.unit}s "
                "that still need a blind label."
            )
        return "" if self.summary.progress.reviews_done else "The true rate appears once there are labels."

    @property
    def headline(self) -> str:
        progress = self.summary.progress
        words = progress.in_words
        if progress.audit.closed_at and progress.done < progress.items:
            words += " before the audit was closed"
        if progress.unsettled:
            words += f", with {counted(progress.unsettled, 'disagreement')} to adjudicate"
        return words

    @property
    def detail(self) -> str:
        summary, progress = self.summary, self.summary.progress
        told = []
        if shared := progress.reviews - progress.items:
            told.append(f"Two people review {shared:,} of the {counted(progress.items, self.unit)}.")
            if progress.done < progress.items:
                told.append(f"All reviews are in for {counted(progress.done, self.unit)}.")
        unseen = progress.unsettled - sum(finding.unsettled for _, finding in summary.disputes)
        facts = [
            ("Reviewers skipped {}.", len({result.item.key for result, _ in summary.skips}), self.unit),
            ("A reviewer saw the scores of {} before labelling.", summary.not_blind, self.unit),
            ("Reviewers disagree on {}.", len(summary.disputes) + unseen, "score"),
            ("You cannot adjudicate {} while the labels are held back from you.", unseen, "disagreement"),
            ("The judge and people disagree on pass or fail for {}.", len(summary.judge_disputes), "score"),
        ]
        found = [fact.format(counted(count, noun)) for fact, count, noun in facts if count]
        if not (found or summary.held_back) and progress.reviews_done:
            found = ["There are no skips and no disagreements."]
        if summary.waiting:
            found.append(
                f"The scores of {counted(len(summary.waiting), self.unit)} stay hidden from you "
                "until this audit has its blind labels for them."
            )
        return " ".join(told + found)

    @property
    def about_drawn_again(self) -> str:
        """What is held back for the sake of another audit, and until when. Empty if nothing is."""
        if not (count := len(self.summary.drawn_again)):
            return ""
        audits = " or ".join(title.lower() for title in self.summary.held_back_by)
        return (
            f"You may still give a blind label to {count:,} of these {self.unit}s in {audits}. So that "
            "nothing sways you, their scores are held back here, except for your own labels, and the "
            "tables of disagreements leave them out. They return when they are labelled there, or when "
            "that audit is closed."
        )

    @property
    def method(self) -> str:
        audit = self.summary.progress.audit
        plan = Plan.model_validate(audit.plan)
        ways = []
        if plan.strata:
            ways.append("stratified by " + " and ".join(STRATIFIERS[name].lower() for name in plan.strata))
        if plan.oversample > 1:
            ways.append(f"with likely failures drawn {plan.oversample:g} times as often")
        how = (
            f"at random, {', '.join(ways) or 'all equally likely'}"
            if audit.random
            else "because they look suspect"
        )
        if audit.rollout_key:
            how = "at random from both sides of a rollout"
        rubrics = ", ".join(form.rubric for form in forms_of(audit) if form.rubric)
        pool = counted(audit.population, self.unit)
        return (
            f"{audit.drawn_by} drew {self.summary.progress.items:,} of {pool} ({period_of(audit)}) {how}. "
            f"The draw was made on {moment(audit.drawn_at)} UTC with seed {audit.seed}."
        ) + (f" Reviewers score them on {rubrics}." if rubrics else "")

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
            if result.held_back and result.answers:
                verdict = f"{HELD_BACK} (you gave {verdict})" if scores else HELD_BACK
            drawn = (
                ["", ""]
                if result.sealed
                else [result.item.stratum, f"{result.item.chance * 100:.3g}%" * random]
            )
            blind = "" if result.blind else " (not blind)"
            rows.append((result, [opening(result.task, _TASK), verdict + blind, result.notes, *drawn]))
        header = ["Task", "People", "Notes", "Group", "Chance of being drawn"]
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
    note_labels_shown(access, [one.item.run_id for one in shared if one.sealed and not one.held_back])
    asked = dict.fromkeys(question.dimension for form in forms_of(audit) for question in form.questions)
    return Report(access.project, summary, sorted(asked, key=lambda name: name != primary), unit)


def reveal_drawn_again(access: Access, audit_id: int, run_ids: Iterable[str]) -> None:
    """Stop holding back these runs of `drawn_again`. The actor's next labels of them are not blind."""
    with access.write("read") as ctx:
        reveal_in_report(ctx, get_audit(ctx, audit_id).key, run_ids)


def rate_in(access: Access, report: Report, dimension: str) -> TrueRate | None:
    """The audit's true rate on one dimension, or None where `why_no_rate` has a reason."""
    if report.why_no_rate:
        return None
    with access.read() as ctx:
        return true_rate(ctx, dimension=dimension, audit_key=report.summary.progress.id)
