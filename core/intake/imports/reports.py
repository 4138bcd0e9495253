"""What people read of an import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from sqlalchemy import ColumnElement, and_
from sqlmodel import col, func, select

from core.base.paging import Page, page_of_rows
from core.base.rows import own_row
from core.base.text import counted
from core.base.workspace import Context
from core.intake.imports.links import of_import
from core.intake.report import Report, recheck
from core.runs.records import Rejected, Skipped
from db.tables.imports import ImportedRunRow, ImportNoteRow, ImportRow
from db.tables.runs import RunRow
from db.tables.scoring import AHEAD_OF_RUN, ScoreRow

# An import then ends as "done", "stopped" or "taken back".
ACTIVE = ("importing", "labelling", "separating", "taking back")
_UNMATCHED_NAMED = 5


@dataclass(frozen=True)
class ListedImport:
    """One import in a list. `progress` is the share of its file that has been read."""

    id: int
    name: str
    version: str | None
    status: str
    progress: float
    runs: int
    scores: int
    summary: str
    created_at: datetime
    created_by: str

    @classmethod
    def of(cls, row: ImportRow) -> Self:
        progress = min(row.bytes_read / max(row.size, 1), 1)
        stored = row.counts.get("runs", 0), row.counts.get("scores", 0)
        made = row.created_at, row.created_by
        return cls(row.key, row.name, row.version, row.status, progress, *stored, row.summary, *made)


@dataclass
class ImportReport(Report):
    """What came of one file.

    `runs` counts those that it wrote: the `new_runs`, and earlier ones that it `extended` or `labelled`.
    `held` runs were not stored, because the same content is there under the labels in `held_under`.
    `also_under` counts, by the other label, those that were stored although it is. `passed` and `failed`
    count outcomes. `unmatched_scores` name no run that is stored now. `reason` says why the import stopped
    or was taken back.
    """

    id: int = 0
    name: str = ""
    version: str | None = None
    status: str = "done"
    reason: str = ""
    formats: list[str] = field(default_factory=list)
    new_runs: int = 0
    extended: int = 0
    labelled: int = 0
    held: int = 0
    held_under: list[str | None] = field(default_factory=list)
    # Whether the held runs have a label, which the stored ones could be given.
    can_label: bool = False
    also_under: dict[str, int] = field(default_factory=dict)
    passed: int = 0
    failed: int = 0
    without_outcome: int = 0
    unmatched_scores: int = 0
    unmatched_run_ids: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, ctx: Context, row: ImportRow) -> Self:
        about: dict[str, Any] = {
            "name": row.name,
            "version": row.version,
            "status": row.status,
            "reason": row.reason,
        }
        report = cls(id=row.key, **(about | row.counts))
        notes = select(ImportNoteRow.kind, ImportNoteRow.place, ImportNoteRow.text)
        notes = notes.where(ImportNoteRow.import_key == row.key).order_by(col(ImportNoteRow.key))
        for kind, place, text in ctx.session.exec(notes):
            if kind == "rejected":
                report.rejected.append(Rejected(place, text))
            elif kind == "skipped":
                report.skipped.append(Skipped(place, text))
            elif kind == "incomplete":
                report.incomplete[place] = text
            elif text not in report.warnings:
                report.warnings.append(text)
        recheck(ctx, report)
        return report

    @property
    def changed_something(self) -> bool:
        return bool(self.runs or self.scores or self.labelled)

    @property
    def details(self) -> list[str]:
        """The format and the outcomes, in sentences."""
        lines = [f"Format: {', '.join(self.formats)}."] * bool(self.formats)
        if self.passed or self.failed:
            counts = f"{self.passed:,} passed, {self.failed:,} failed"
            lines.append(f"Outcomes: {counts}, {self.without_outcome:,} with no outcome.")
        elif self.without_outcome:
            lines.append(
                "Outcomes: none. No run says whether it passed, so a success rate needs scores from a table, "
                "a judge or an audit."
            )
        return lines + [
            f"{counted(count, 'run is', 'runs are')} identical to runs labelled {label}, and now stored "
            "under both labels. If this label was a mistake, take the import back."
            for label, count in self.also_under.items()
        ]

    @property
    def about_held(self) -> str:
        labels = " or ".join(f"the label {one}" if one else "no version label" for one in self.held_under)
        return f"{counted(self.held, 'run is', 'runs are')} already stored with {labels}"

    @property
    def about_unmatched(self) -> str:
        return f"{counted(self.unmatched_scores, 'score matches', 'scores match')} no run"

    @property
    def unmatched_advice(self) -> str:
        return (
            f"No run has an id such as {', '.join(self.unmatched_run_ids)}. Such a score is kept, and"
            " appears with its run once that arrives. If the ids are wrong, take the import back."
        )

    @property
    def about_taking_back(self) -> str:
        runs, scores = counted(self.new_runs, "run"), counted(self.scores, "score")
        effects = {
            f"This deletes the {runs} and {scores} that it stored.": self.new_runs or self.scores,
            "Any scores that Vetloop's judge gave to those runs go with them.": self.new_runs,
            f"It undoes the label on {counted(self.labelled, 'earlier run')}.": self.labelled,
            f"What it added to {counted(self.extended, 'earlier run')} stays.": self.extended,
        }
        return " ".join(sentence for sentence, applies in effects.items() if applies)

    def _stored(self) -> list[str]:
        changes = {
            f"Added to {counted(self.extended, 'earlier run')}.": self.extended,
            f"Labelled {counted(self.labelled, 'earlier run')}.": self.labelled,
            f"Held back {counted(self.held, 'run')} whose content is already stored.": self.held,
        }
        new = self.runs if self.status == "importing" else self.new_runs
        first = f"Stored {counted(new, 'run')} and {counted(self.scores, 'score')}."
        return [first, *(sentence for sentence, count in changes.items() if count)]


def read_import(ctx: Context, key: int) -> ImportReport:
    """An import's report. Scores whose runs have arrived since, and runs made whole since, are not listed."""
    report = ImportReport.of(ctx, own_row(ctx, ImportRow, key, "import"))
    if report.status in ACTIVE:
        return report
    unmatched = _unmatched(ctx, key)
    report.unmatched_scores = ctx.session.exec(select(func.count()).where(unmatched)).one()
    if report.unmatched_scores:
        named = func.coalesce(ScoreRow.conversation_id, ScoreRow.run_id)
        first = select(named).where(unmatched).order_by(col(ScoreRow.key)).limit(_UNMATCHED_NAMED)
        report.unmatched_run_ids = [*dict.fromkeys(ctx.session.exec(first))]
    if report.held:
        pairs = select(RunRow.version, ImportedRunRow.version).where(of_import(key, "held")).distinct()
        labels = ctx.session.exec(pairs.where(ImportedRunRow.run_key == RunRow.key)).all()
        report.held_under = sorted({stored for stored, _ in labels}, key=lambda label: label or "")
        report.can_label = any(sent for _, sent in labels)
    return report


def page_of_imports(ctx: Context, cursor: int | None, limit: int) -> Page[ListedImport]:
    query = select(ImportRow).where(ImportRow.project_key == ctx.project_key)
    rows, following = page_of_rows(ctx, query, ImportRow.key, cursor, limit)
    return Page(items=[*map(ListedImport.of, rows)], next=following)


def listed_import(ctx: Context, key: int) -> ListedImport:
    return ListedImport.of(own_row(ctx, ImportRow, key, "import"))


def uploaded_with_last(imports: Sequence[ListedImport]) -> list[ListedImport]:
    """Of a list, newest first, those under way and those that were uploaded together with the newest."""
    together = [one for one in imports if one.status in ACTIVE or one.created_at == imports[0].created_at]
    return together[::-1]


def _unmatched(ctx: Context, key: int) -> ColumnElement[bool]:
    runs = select(RunRow.key).where(RunRow.project_key == ctx.project_key)
    named = func.coalesce(ScoreRow.conversation_id, ScoreRow.run_id)
    return and_(
        col(ScoreRow.import_key) == key,
        col(ScoreRow.filed_under) == AHEAD_OF_RUN,
        ~runs.where(RunRow.id == ScoreRow.run_id).exists(),
        ~runs.where(RunRow.conversation_id == named).exists(),
    )
