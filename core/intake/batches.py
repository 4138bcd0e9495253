"""Cutting records into batches of one write each, so that memory stays flat and other writers get a turn."""

from collections.abc import Iterable, Iterator

from core.runs.bodies import to_json
from core.runs.limits import BATCH_BYTES
from core.runs.model import Score
from core.runs.records import Record, Rejected, Trace

_BATCH_RECORDS = 500


def batches(records: Iterable[Record | Rejected], *, weigh: bool = True) -> Iterator[list[Record | Rejected]]:
    """A batch ends at a number of records or of bytes. Those of a small input need not be weighed."""
    batch: list[Record | Rejected] = []
    size = 0
    for record in records:
        batch.append(record)
        size += _bytes_of(record) if weigh and isinstance(record, Record) else 0
        if len(batch) >= _BATCH_RECORDS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _bytes_of(record: Record) -> int:
    item = record.item
    if isinstance(item, Score):
        return len(item.reason or "")
    return sum(len(to_json(step)) for step in item.steps) if isinstance(item, Trace) else len(to_json(item))
