"""The one way in for runs, spans and scores, whether from a file, a request or the demo."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from io import SEEK_END
from typing import BinaryIO

from core.base.workspace import Access
from core.intake.batches import batches
from core.intake.corrections import Corrections
from core.intake.imports.job import work_here
from core.intake.imports.reading import Source
from core.intake.imports.records import Identical, open_import
from core.intake.imports.reports import ImportReport, read_import
from core.intake.report import Report, recheck
from core.intake.storing import ingest, ingest_labels
from core.runs.limits import BATCH_BYTES
from core.runs.records import Record, Rejected
from core.runs.store import last_key

__all__ = ["Report", "import_file", "ingest", "ingest_labels", "receive", "recheck"]


def receive(access: Access, records: Iterable[Record | Rejected], body_bytes: int) -> Report:
    """Store the records of a request. A large one takes many writes, and is read between them."""
    report, start, corrections = Report(), math.inf, Corrections()
    # Only a large export's spans come as several records of one trace.
    if large := body_bytes > BATCH_BYTES:
        with access.read() as ctx:
            start = last_key(ctx)
    store = partial(ingest, origin="live", counted_after=start, corrections=corrections)
    for place, batch in enumerate(batches(records, weigh=large)):
        report.add(access.receive(partial(store, records=batch, same_file=place > 0)))
    if corrections:
        report.add(access.receive(corrections.store))
    return report


def import_file(
    access: Access,
    stream: BinaryIO,
    name: str,
    *,
    version: str | None = None,
    audit: int | None = None,
    progress: Callable[[int], object] = lambda position: None,
    identical: Identical | None = None,
    corrections: Corrections | None = None,
) -> ImportReport:
    """Import a file of runs, spans or scores, in batches, and record the import.

    `progress` gets the number of bytes read so far. With `audit`, the file holds that audit's labels.
    `identical` says what to do with runs that are already stored under another version label.
    Files that are imported together share `corrections`, which `store_shared` stores after the last.
    """
    size = stream.seek(0, SEEK_END)
    with access.write() as ctx:
        key = open_import(ctx, name, size, version=version, audit=audit, identical=identical).key
    work_here(access, key, Source(stream, progress, corrections))
    with access.read() as ctx:
        return read_import(ctx, key)
