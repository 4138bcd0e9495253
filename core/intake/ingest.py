"""The one way in for runs, spans and scores, whether from a file, a request or the demo."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from core.audits import importing
from core.base import history
from core.base.errors import InvalidError, VetloopError
from core.base.text import counted
from core.base.workspace import Access, Context
from core.guidance.exposures import record_exposures
from core.intake import conversations
from core.intake.attempts import add_late_spans
from core.intake.batches import batches
from core.intake.erasing import erase_stragglers
from core.intake.run_ids import FloatIds
from core.intake.tenants import restrict_to_tenant
from core.runs.background import count_set_aside
from core.runs.bodies import find_rows
from core.runs.formats import read_file
from core.runs.formats.values import storable_text
from core.runs.limits import BATCH_BYTES
from core.runs.model import LONGEST_NAME, Origin, Run, Score
from core.runs.open_traces import find_open, hold
from core.runs.records import Record, Rejected, Skipped, Trace
from core.runs.redaction import Redactor
from core.runs.search import tagged_signals
from core.runs.signals import reading_gaps
from core.runs.store import Arrival, RunBatch, Stored, last_key
from core.runs.units import is_joined_id
from core.scoring.rescaling import newly_off_scale
from core.scoring.scales import SUCCESS, dimensions
from core.scoring.scores import Provenance, ScoreBatch, with_id
from db.bulk import chunks
from db.columns import now

_SENT = Provenance()


@dataclass
class Report:
    """What came of the records that were sent.

    `warnings` name scores that were stored but do not count, and `skipped` sound records with nothing to
    store. `incomplete` says, by run id, what was cut short or not understood. `background` counts the traces
    that were set aside.
    """

    runs: int = 0
    scores: int = 0
    duplicates: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[Rejected] = field(default_factory=list)
    incomplete: dict[str, str] = field(default_factory=dict)
    background: int = 0

    @property
    def accepted(self) -> int:
        return self.runs + self.scores + self.duplicates

    def add(self, other: "Report") -> None:
        self.runs += other.runs
        self.scores += other.scores
        self.duplicates += other.duplicates
        self.rejected += other.rejected
        self.warnings = list(dict.fromkeys(self.warnings + other.warnings))
        self.skipped += other.skipped
        self.incomplete |= other.incomplete
        self.background += other.background

    def __str__(self) -> str:
        parts = [f"Stored {counted(self.runs, 'run')} and {counted(self.scores, 'score')}."]
        if self.duplicates:
            parts.append(f"Skipped {counted(self.duplicates, 'duplicate')}.")
        if self.background:
            parts.append(f"Set aside {counted(self.background, 'trace')} with no model, tool or agent span.")
        if self.incomplete:
            parts.append(f"Marked {counted(len(self.incomplete), 'run')} as incomplete.")
        if self.skipped:
            parts.append(f"Found nothing to store in {counted(len(self.skipped), 'record')}.")
        if self.rejected:
            parts.append(f"Rejected {counted(len(self.rejected), 'record')}.")
        return " ".join(parts)


def ingest(
    ctx: Context,
    records: Iterable[Record | Rejected],
    origin: Origin,
    version: str | None = None,
    provenance: Provenance = _SENT,
    *,
    counted_after: float = math.inf,
    same_file: bool = False,
) -> Report:
    """Store the good records and name the bad ones. `version` relabels every run.

    Runs whose keys lie past `counted_after` came in the same import, so extending them counts no new run.
    `same_file` says that these records go on from others of one file.
    """
    ctx.require("trials" if origin == "trial" else "send")
    arrivals, scores, unread = _sort(
        restrict_to_tenant(ctx, records) if ctx.rights.tenant else records, version
    )
    redactor = Redactor.of(ctx)
    report = Report(
        rejected=[one for one in unread if not isinstance(one, Skipped)],
        skipped=[one for one in unread if isinstance(one, Skipped)],
    )
    if origin == "live" and version is None:
        arrivals = _hold_late_spans(ctx, arrivals, redactor, report)
    if not (arrivals or scores):
        return report
    runs = RunBatch(ctx, (arrival.id for arrival in arrivals), origin, redactor)
    for arrival in arrivals:
        runs.add(arrival)
    changed = runs.save()
    conversations.note_turns(ctx, changed)
    record_exposures(ctx, changed)
    add_late_spans(ctx, changed, redactor)
    report.runs += sum(not stored.before or stored.key <= counted_after for stored in changed)
    report.duplicates += runs.duplicates
    report.rejected += runs.rejected
    report.incomplete = {
        str(one.run.id): " ".join(gaps) for one in changed if (gaps := reading_gaps(one.run))
    }
    report.background = runs.set_aside

    outcomes = [outcome for stored in changed if (outcome := _outcome(stored))]
    sent = conversations.with_conversations(ctx, [with_id(score, provenance) for _, score in scores])
    keys = {str(stored.run.id): stored.key for stored in changed}
    batch = ScoreBatch(ctx, outcomes + sent, provenance, redactor, keys)
    for outcome in outcomes:
        batch.add(outcome)
    for (where, _), score in zip(scores, sent, strict=True):
        try:
            if batch.add(score):
                report.scores += 1
            else:
                report.duplicates += 1
        except VetloopError as error:
            report.rejected.append(Rejected(where, str(error)))
    report.warnings = batch.save(same_file=same_file) + conversations.uncounted(ctx, sent)
    report.warnings += erase_stragglers(ctx, changed)
    return report


def _hold_late_spans(
    ctx: Context, arrivals: list[Arrival], redactor: Redactor, report: Report
) -> list[Arrival]:
    """Store what can wait beside an open trace, and return the other arrivals."""
    opened, rest = find_open(ctx, (one.id for one in arrivals if isinstance(one.item, Trace))), []
    for one in arrivals:
        held = None
        if isinstance(one.item, Trace) and one.id in opened and one.item.steps:
            held = hold(ctx, opened[one.id], one.item, redactor)
        if held is None:
            rest.append(one)
        elif held:
            report.runs += 1
        else:
            report.duplicates += 1
    return rest


def ingest_labels(ctx: Context, records: Iterable[Record | Rejected], audit: int) -> Report:
    """Store people's scores of an audit's runs as its labels, and name every other record."""
    found = importing.sort_labels(ctx, audit, records)
    report = Report(rejected=found.rejected, warnings=found.warnings)
    for provenance, labels in found.labels.items():
        report.add(ingest(ctx, labels, "import", provenance=provenance))
    importing.count_as_progress(ctx, audit)
    return report


def receive(access: Access, records: Iterable[Record | Rejected], body_bytes: int) -> Report:
    """Store the records of a request. A large one takes many writes, and is read between them."""
    report, start = Report(), math.inf
    # Only a large export's spans come as several records of one trace.
    if large := body_bytes > BATCH_BYTES:
        with access.read() as ctx:
            start = last_key(ctx)
    for place, batch in enumerate(batches(records, weigh=large)):
        store = partial(ingest, records=batch, origin="live", counted_after=start, same_file=place > 0)
        report.add(access.receive(store))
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
    """Import a file of runs, spans or scores, in batches.

    `progress` gets the number of bytes read so far. With `audit`, the file holds that audit's labels.
    """
    report, name = Report(), storable_text(name)
    version = None if version is None else _checked_label(version)
    with access.read() as ctx:
        start, scales = last_key(ctx), dimensions(ctx)
        if audit is not None:
            importing.check_takes_labels(ctx, audit)
    float_ids = FloatIds()
    for place, read in enumerate(batches(read_file(stream, name))):
        with access.read() as ctx:
            batch = float_ids.mend(ctx, read)
        if audit is None:
            store = partial(
                ingest,
                records=batch,
                origin="import",
                version=version,
                counted_after=start,
                same_file=place > 0,
            )
            report.add(access.receive(store))
        else:
            with access.write() as ctx:
                report.add(ingest_labels(ctx, batch, audit))
        progress(stream.tell())
    if report.runs or report.scores:
        with access.write() as ctx:
            if audit is None:  # The rest of the file may have widened a scale that an earlier batch was off.
                report.warnings = newly_off_scale(ctx, scales) + [
                    one for one in report.warnings if one == conversations.UNCOUNTED
                ]
            report.background = report.background and count_set_aside(ctx, after_key=start)
            recheck(ctx, report)
            history.record(ctx, "import", name, "imported", f"Imported {name}. {report}")
    conversations.join_ended(access)
    report.warnings += float_ids.warnings if audit is None else []
    return report


def recheck(ctx: Context, report: Report) -> None:
    """Take the runs that later records have made whole off the report's list of incomplete ones."""
    rows = find_rows(ctx, report.incomplete)
    signals = {
        key: names
        for keys in chunks([row.key for row in rows.values()])
        for key, names in tagged_signals(ctx, keys).items()
    }
    report.incomplete = {
        run_id: why
        for run_id, why in report.incomplete.items()
        if "incomplete" in signals.get(rows[run_id].key, ())
    }


def _checked_label(version: str) -> str:
    label = version.strip()
    if not (label and label.isprintable() and len(label) <= LONGEST_NAME):
        raise InvalidError(f"A version's label takes 1 to {LONGEST_NAME} printable characters.")
    return label


def _sort(
    records: Iterable[Record | Rejected], version: str | None
) -> tuple[list[Arrival], list[tuple[str, Score]], list[Rejected]]:
    """The records, split into arrivals, scores and those that could not be read.

    A run is derived anew each time that spans join it, so each trace's records become one arrival.
    """
    arrivals, scores, unread = [], [], []
    traces: dict[str, Trace] = {}
    for record in records:
        if isinstance(record, Rejected):
            unread.append(record)
        elif isinstance(item := record.item, Score):
            scores.append((record.where, item))
        elif is_joined_id(item.id):
            unread.append(
                Rejected(record.where, "it is a whole conversation as Vetloop joins it; send its turns")
            )
        elif isinstance(item, Run):
            arrivals.append(Arrival.of(record.where, item, version))
        elif item.id in traces:
            traces[item.id].steps.extend(item.steps)
        else:
            traces[item.id] = Trace(item.id, list(item.steps))
            arrivals.append(Arrival.of(record.where, traces[item.id], version))
    return arrivals, scores, unread


def _outcome(stored: Stored) -> Score | None:
    """The score that a new or changed outcome is short for."""
    run, earlier = stored.run, stored.before.outcome if stored.before else None
    if run.outcome is None or run.outcome == earlier:
        return None
    score = Score(run_id=run.id, dimension=SUCCESS, source="environment", value=run.outcome)
    if earlier is not None:  # A later span may return to an earlier outcome, and that is no duplicate.
        return with_id(score.model_copy(update={"at": now()}), _SENT)
    # As old as its run, so that a verdict given since then counts even if the run arrives after it.
    return with_id(score, _SENT).model_copy(update={"at": min(stored.started_at, now())})
