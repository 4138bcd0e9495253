"""Storing one batch of runs, spans and scores, in one write."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from core.audits import importing
from core.base.errors import VetloopError
from core.base.workspace import Context
from core.guidance.exposures import record_exposures
from core.intake import conversations
from core.intake.attempts import add_late_spans
from core.intake.corrections import Corrections
from core.intake.erasing import erase_stragglers
from core.intake.imports.links import note_live_extensions
from core.intake.report import Report
from core.intake.tenants import restrict_to_tenant
from core.runs.model import Origin, Run, Score
from core.runs.open_traces import find_open, hold
from core.runs.records import Record, Rejected, Skipped, Trace
from core.runs.redaction import Redactor
from core.runs.signals import reading_gaps
from core.runs.store import Arrival, RunBatch, Stored
from core.runs.units import is_joined_id
from core.scoring.scales import SUCCESS
from core.scoring.scores import Provenance, ScoreBatch, with_id
from db.columns import now

_SENT = Provenance()


def ingest(
    ctx: Context,
    records: Iterable[Record | Rejected],
    origin: Origin,
    version: str | None = None,
    provenance: Provenance = _SENT,
    *,
    counted_after: float = math.inf,
    same_file: bool = False,
    corrections: Corrections | None = None,
    note_runs: Callable[[Context, Sequence[Stored]], object] = note_live_extensions,
) -> Report:
    """Store the good records and name the bad ones. `version` relabels every run.

    Runs whose keys lie past `counted_after` came in the same import, so extending them counts no new run.
    `same_file` says that these records go on from others of one file. Such batches share their
    `corrections`, which the caller stores after the last. `note_runs` gets the runs that were written.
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
    note_runs(ctx, changed)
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
    noted = Corrections() if corrections is None else corrections
    if report.duplicates or noted:
        noted.note(ctx, [score for _, score in scores], provenance)
    if corrections is None:
        report.add(noted.store(ctx))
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


def ingest_labels(
    ctx: Context,
    records: Iterable[Record | Rejected],
    audit: int,
    *,
    import_key: int | None = None,
    corrections: Corrections | None = None,
) -> Report:
    """Store people's scores of an audit's runs as its labels, and name every other record."""
    found = importing.sort_labels(ctx, audit, records)
    report = Report(rejected=found.rejected, warnings=found.warnings)
    for provenance, labels in found.labels.items():
        own = replace(provenance, import_key=import_key)
        report.add(ingest(ctx, labels, "import", provenance=own, corrections=corrections))
    importing.count_as_progress(ctx, audit)
    return report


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
