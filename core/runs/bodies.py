"""Reading stored runs."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson
import zstandard
from pydantic import BaseModel
from sqlalchemy import LargeBinary
from sqlmodel import col, func, select

from core.base.errors import NotFoundError
from core.base.workspace import Context
from core.runs.concealment import concealed
from core.runs.late_spans import late_spans, with_late_spans
from core.runs.model import Run, Step
from core.runs.units import is_joined_id, joined_id
from db.bulk import chunks
from db.tables.runs import OpenTraceRow, RunBodyRow, RunRow

_LONGEST_HEADER = 18
_BODIES = select(RunBodyRow.run_key, RunBodyRow.body, OpenTraceRow.waiting).outerjoin(
    OpenTraceRow, col(OpenTraceRow.run_key) == RunBodyRow.run_key
)


def to_json(run: Run | Step) -> bytes:
    """The run as JSON. Empty fields are left out, but an unknown key is kept even if it is null."""
    return orjson.dumps(run, default=_fields, option=orjson.OPT_UTC_Z)


def _fields(record: BaseModel) -> dict[str, Any]:
    fields = {name: value for name, value in record.__dict__.items() if value is not None}
    return fields | record.__pydantic_extra__ if record.__pydantic_extra__ else fields


def pack(runs: Iterable[Run]) -> list[bytes]:
    compressor = zstandard.ZstdCompressor(level=1)
    return [compressor.compress(to_json(run)) for run in runs]


def unpack(body: bytes) -> Run:
    return Run.model_validate_json(zstandard.decompress(body))


def find_rows(ctx: Context, run_ids: Iterable[str]) -> dict[str, RunRow]:
    """The rows of those runs that are stored."""
    # Runs are written past the ORM, so a row that the session has seen may be stale.
    query = select(RunRow).where(RunRow.project_key == ctx.project_key)
    query = query.execution_options(populate_existing=True)
    return {
        row.id: row
        for ids in chunks(set(run_ids))
        for row in ctx.session.exec(query.where(col(RunRow.id).in_(ids)))
    }


def shown_ids(ctx: Context, run_ids: Iterable[str]) -> dict[str, str]:
    """For each of these ids, the one to show to a person. Only a conversation's differs."""
    shown = {run_id: run_id for run_id in run_ids}
    return shown | {row.id: row.shown_id for row in find_rows(ctx, filter(is_joined_id, shown)).values()}


def stored_id(ctx: Context, shown_id: str) -> str:
    """The id of the row that a person means: a run's, or else that of the conversation so named."""
    whole = joined_id(shown_id)
    return whole if find_rows(ctx, [shown_id, whole]).keys() == {whole} else shown_id


def get_row(ctx: Context, run_id: str) -> RunRow:
    if row := find_rows(ctx, [run_id]).get(run_id):
        return row
    raise NotFoundError(f"This project has no run {run_id}.")


def load_runs(ctx: Context, keys: Iterable[int], *, as_stored: bool = False) -> dict[int, Run]:
    """The runs by key. `as_stored` leaves out the spans that wait beside an open trace."""
    found = [
        row
        for some in chunks(keys)
        for row in ctx.session.exec(_BODIES.where(col(RunBodyRow.run_key).in_(some)))
    ]
    runs = {key: unpack(body) for key, body, _ in found}
    late = late_spans(ctx, (key for key, _, waiting in found if waiting and not as_stored))
    return runs | {key: with_late_spans(runs[key], spans) for key, spans in late.items()}


def size_of_runs(ctx: Context, keys: Iterable[int]) -> int:
    """How many bytes these runs take as JSON. The header of each stored body says so."""
    header = select(func.substr(RunBodyRow.body, 1, _LONGEST_HEADER, type_=LargeBinary))
    found = (ctx.session.exec(header.where(col(RunBodyRow.run_key).in_(some))) for some in chunks(keys))
    return sum(zstandard.frame_content_size(one) for headers in found for one in headers)


def get_run(ctx: Context, run_id: str) -> Run:
    key = get_row(ctx, run_id).key
    return load_runs(ctx, [key])[key]


def export_runs(ctx: Context, version: str | None = None) -> Iterator[bytes]:
    """One line of the run format for each run that may be looked at, oldest first."""
    query = _BODIES.join(RunRow, col(RunRow.key) == RunBodyRow.run_key)
    query = query.where(RunRow.project_key == ctx.project_key, ~concealed(ctx), RunRow.sent())
    if version is not None:
        query = query.where(RunRow.version == version)
    in_order = query.order_by(col(RunRow.started_at), col(RunRow.key)).execution_options(yield_per=100)
    for key, body, waiting in ctx.session.exec(in_order):
        yield (to_json(load_runs(ctx, [key])[key]) if waiting else zstandard.decompress(body)) + b"\n"
