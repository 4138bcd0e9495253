"""The one way in for runs, spans and scores, whether from a file, a request or the demo."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, TypeVar

from core.audits import importing
from core.base import history
from core.base.errors import VetloopError
from core.base.text import counted
from core.base.workspace import Access, Context
from core.runs.formats import read_file
from core.runs.model import Origin, Run, Score
from core.runs.records import Record, Rejected
from core.runs.redaction import Redactor
from core.runs.store import Arrival, RunBatch
from core.scoring.scales import SUCCESS
from core.scoring.scores import Provenance, ScoreBatch, with_id

# A transaction ends at either figure, so that memory stays flat and other writers get their turn.
_BATCH_RECORDS = 500
_BATCH_BYTES = 8_000_000
_SENT = Provenance()

Item = TypeVar("Item")


@dataclass
class Report:
    runs: int = 0
    scores: int = 0
    duplicates: int = 0
    rejected: list[Rejected] = field(default_factory=list)

    @property
    def accepted(self) -> int:
        return self.runs + self.scores + self.duplicates

    def add(self, other: "Report") -> None:
        self.runs += other.runs
        self.scores += other.scores
        self.duplicates += other.duplicates
        self.rejected += other.rejected

    def __str__(self) -> str:
        parts = [f"Stored {counted(self.runs, 'run')} and {counted(self.scores, 'score')}."]
        if self.duplicates:
            parts.append(f"Skipped {counted(self.duplicates, 'duplicate')}.")
        if self.rejected:
            parts.append(f"Rejected {counted(len(self.rejected), 'record')}.")
        return " ".join(parts)


def ingest(
    ctx: Context,
    records: Iterable[Record | Rejected],
    origin: Origin,
    version: str | None = None,
    provenance: Provenance = _SENT,
) -> Report:
    """Store the good records and name the bad ones. `version` relabels every run."""
    report = Report()
    arrivals: list[tuple[str, Arrival]] = []
    scores: list[tuple[str, Score]] = []
    for record in records:
        if isinstance(record, Rejected):
            report.rejected.append(record)
        elif isinstance(record.item, Score):
            scores.append((record.where, with_id(record.item, provenance)))
        else:
            arrivals.append((record.where, Arrival.of(record.item, version)))

    redactor = Redactor.of(ctx)
    runs = RunBatch(ctx, (arrival.id for _, arrival in arrivals), origin, redactor)
    _, report.duplicates = _offer(runs.add, arrivals, report)
    changed = [stored.run for stored in runs.save()]
    report.runs = len(changed)

    outcomes = [(f"run {run.id}, outcome", _outcome(run)) for run in changed if run.outcome is not None]
    batch = ScoreBatch(ctx, (str(score.id) for _, score in outcomes + scores), provenance, redactor)
    _offer(batch.add, outcomes, report)
    report.scores, repeated = _offer(batch.add, scores, report)
    report.duplicates += repeated
    batch.save(str(run.id) for run in changed)
    return report


def ingest_labels(ctx: Context, records: Iterable[Record | Rejected], audit: int) -> Report:
    """File people's scores of an audit's runs as its labels, and name every other record."""
    found = importing.sort_labels(ctx, audit, records)
    report = Report(rejected=found.rejected)
    for provenance, labels in found.labels.items():
        report.add(ingest(ctx, labels, "import", provenance=provenance))
    importing.count_as_progress(ctx, audit)
    return report


def import_file(
    access: Access,
    stream: BinaryIO,
    name: str,
    *,
    version: str | None = None,
    audit: int | None = None,
    progress: Callable[[int], object] = lambda position: None,
) -> Report:
    """`progress` gets the number of bytes read so far. With `audit`, the file holds that audit's labels."""
    report = Report()
    if audit is not None:
        with access.read() as ctx:
            importing.check_takes_labels(ctx, audit)
    for batch in _batches(read_file(stream, name), stream):
        with access.write() as ctx:
            report.add(
                ingest(ctx, batch, "import", version) if audit is None else ingest_labels(ctx, batch, audit)
            )
        progress(stream.tell())
    if report.runs or report.scores:
        with access.write() as ctx:
            history.record(ctx, "import", name, "imported", f"Imported {name}. {report}")
    return report


def _batches(records: Iterator[Record | Rejected], stream: BinaryIO) -> Iterator[list[Record | Rejected]]:
    batch: list[Record | Rejected] = []
    start = 0
    for record in records:
        batch.append(record)
        if len(batch) >= _BATCH_RECORDS or stream.tell() - start > _BATCH_BYTES:
            yield batch
            batch, start = [], stream.tell()
    if batch:
        yield batch


def _offer(add: Callable[[Item], bool], items: list[tuple[str, Item]], report: Report) -> tuple[int, int]:
    """How many were new, and how many already stored."""
    added = []
    for where, item in items:
        try:
            added.append(add(item))
        except VetloopError as error:
            report.rejected.append(Rejected(where, str(error)))
    return added.count(True), added.count(False)


def _outcome(run: Run) -> Score:
    score = Score(run_id=run.id, dimension=SUCCESS, source="environment", value=run.outcome)
    return with_id(score, _SENT)
