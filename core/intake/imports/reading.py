"""Reading an import's file, a batch to each write, from where the import has got to."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from core.base.workspace import Access, Context
from core.intake.batches import batches
from core.intake.corrections import Corrections
from core.intake.imports.identical import sift
from core.intake.imports.links import note_imported
from core.intake.imports.records import (
    OvertakenError,
    add_to_report,
    drop_upload,
    get_import,
    record,
    set_status,
    still,
    sum_up,
)
from core.intake.report import Report
from core.intake.run_ids import FloatIds
from core.intake.storing import ingest, ingest_labels
from core.llm.patience import check_wanted
from core.runs.background import count_set_aside
from core.runs.formats import read_file
from core.runs.model import Score
from core.runs.records import Record, Rejected
from core.runs.store import last_key
from core.scoring.rescaling import newly_off_scale
from core.scoring.scales import dimensions
from core.scoring.scores import Provenance
from db.tables.imports import ImportRow

_OFF_SCALE = " off the scale of "


@dataclass(frozen=True)
class Source:
    """An import's file. With `shared`, its corrections wait there for `store_shared`, after other files."""

    stream: BinaryIO
    progress: Callable[[int], object] = lambda position: None
    shared: Corrections | None = None


def read_into(access: Access, key: int, source: Source) -> None:
    """Store the batches of the file that are not stored yet, and finish the import's report."""
    with access.read() as ctx:
        row = get_import(ctx, key)
    stream, float_ids, own = source.stream, FloatIds(), Corrections()
    corrections = own if source.shared is None else source.shared
    for place, read in enumerate(batches(read_file(stream, row.name))):
        check_wanted()
        with access.read() as ctx:
            batch = float_ids.mend(ctx, read)
            if place < row.batches:  # It was stored before a restart, but its corrections were still waiting.
                scores = [
                    one.item for one in batch if isinstance(one, Record) and isinstance(one.item, Score)
                ]
                corrections.note(ctx, scores, Provenance(import_key=key))
                continue
        formats = [*dict.fromkeys(one.format for one in read if isinstance(one, Record))]
        store = partial(_store, key, place, stream.tell(), batch, formats, corrections)
        if row.audit_key is None:
            access.receive(store)
        else:
            with access.write() as ctx:
                store(ctx)
        source.progress(stream.tell())
    with access.write() as ctx:
        _finish(ctx, still(ctx, key, "importing"), own, float_ids)


def store_shared(access: Access, corrections: Corrections) -> None:
    """Store the corrections that no later file has undone, each as part of its own import."""
    for key in sorted(corrections.import_keys):
        with access.write() as ctx:
            row = get_import(ctx, key)
            if row.status == "done" and (report := corrections.store(ctx, key)).scores:
                add_to_report(ctx, row, report)
                sum_up(ctx, row)
                record(ctx, row, "imported", f"Stored the corrections in {row.name}. {row.summary}")


def _store(
    key: int,
    place: int,
    position: int,
    batch: Sequence[Record | Rejected],
    formats: list[str],
    corrections: Corrections,
    ctx: Context,
) -> None:
    row = still(ctx, key, "importing")
    if row.batches != place:
        raise OvertakenError(f"Another process has carried import {key} on.")
    if place == 0:
        off_scale = {name: one.off_scale for name, one in dimensions(ctx).items()}
        row.before = {"last_key": last_key(ctx), "off_scale": off_scale}
    if row.audit_key is None:
        report = _store_runs(ctx, row, batch, corrections)
    else:
        report = ingest_labels(ctx, batch, row.audit_key, import_key=key, corrections=corrections)
    add_to_report(ctx, row, report, formats)
    # A reader may be at the file's end long before its last record. Only a finished import has read it all.
    row.batches, row.bytes_read = place + 1, min(position, row.size - 1)


def _store_runs(
    ctx: Context, row: ImportRow, batch: Sequence[Record | Rejected], corrections: Corrections
) -> Report:
    sifted = sift(ctx, row, batch)
    report = ingest(
        ctx,
        sifted.records,
        "import",
        row.version,
        Provenance(import_key=row.key),
        counted_after=row.before["last_key"],
        same_file=row.batches > 0,
        corrections=corrections,
        note_runs=partial(note_imported, key=row.key, contents=sifted.contents),
    )
    report.duplicates += sifted.duplicates
    # The rest of the file may widen a scale that this batch is off, so those warnings wait for its end.
    report.warnings = [one for one in report.warnings if _OFF_SCALE not in one]
    if sifted.also_under:
        row.counts = row.counts | {
            "also_under": dict(Counter(row.counts.get("also_under")) + sifted.also_under)
        }
    return report


def _finish(ctx: Context, row: ImportRow, corrections: Corrections, float_ids: FloatIds) -> None:
    last = corrections.store(ctx)
    if row.audit_key is None:
        was = row.before["off_scale"]
        scales = {name: replace(one, off_scale=was.get(name, 0)) for name, one in dimensions(ctx).items()}
        wrote = row.counts["runs"] or row.counts["scores"]
        last.warnings = (newly_off_scale(ctx, scales) if wrote else []) + float_ids.warnings
    add_to_report(ctx, row, last)
    if row.counts["background"]:
        row.counts = row.counts | {"background": count_set_aside(ctx, after_key=row.before["last_key"])}
    drop_upload(ctx, row.key)
    set_status(ctx, row, "done")
    row.bytes_read, report = row.size, sum_up(ctx, row)
    if report.changed_something or report.held or row.job_key:
        record(ctx, row, "imported", f"Imported {row.name}. {row.summary}")
    if report.held and row.identical == "label":
        set_status(ctx, row, "labelling")
