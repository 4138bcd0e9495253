"""Long traces that come in many requests. Deriving the run anew for each would cost more with every span.

So the spans of an open trace are stored beside its run, and whoever loads the run gets them with it. They are
folded into its row, body and search index when one says something new of the whole run, as the root does.
`core.intake.folding` does the same when the trace has gone quiet, or somebody lists the runs.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import orjson
import zstandard
from sqlalchemy import bindparam
from sqlmodel import col, delete, select

from core.base.text import digest
from core.base.workspace import Context
from core.runs.bodies import to_json
from core.runs.formats.recorded import spans_of
from core.runs.formats.spans import may_be_root
from core.runs.formats.traces import may_grow
from core.runs.limits import MAX_STEPS
from core.runs.model import Run, Step
from core.runs.records import Trace
from core.runs.redaction import Redactor
from db.bulk import chunks, insert_rows, table_of
from db.columns import now
from db.tables.runs import OpenTraceRow, RunRow, TraceSpanRow

# Below this, deriving the run costs little more than storing a span.
_OPEN_FROM_BYTES = 16_000

# Built once, since building a statement costs more than running these.
_open, _spans, _runs = table_of(OpenTraceRow), table_of(TraceSpanRow), table_of(RunRow)
_BY_ID = _open.select().where(
    _open.c.project_key == bindparam("project"), _open.c.run_id.in_(bindparam("ids", expanding=True))
)
_KNOWN = select(_spans.c.id, _spans.c.digest).where(
    _spans.c.run_key == bindparam("run"), _spans.c.id.in_(bindparam("ids", expanding=True))
)
_EXTEND = (
    _open.update()
    .where(_open.c.run_key == bindparam("run"))
    .values(waiting=_open.c.waiting + bindparam("added"), extended_at=bindparam("at"))
)
# The judge waits for as long as a run's count of steps grows.
_COUNT = (
    _runs.update()
    .where(_runs.c.key == bindparam("run"))
    .values(step_count=_runs.c.step_count + bindparam("added"))
)


def find_open(ctx: Context, run_ids: Iterable[str]) -> dict[str, OpenTraceRow]:
    found: dict[str, Any] = {}
    for ids in chunks(run_ids):
        rows = ctx.session.connection().execute(_BY_ID, {"project": ctx.project_key, "ids": ids})
        found |= {row.run_id: row for row in rows}
    return found


def hold(ctx: Context, opened: OpenTraceRow, trace: Trace, redactor: Redactor) -> int | None:
    """Store the new spans beside their run, and count them. None if the run must be derived to take them."""
    if opened.steps + opened.waiting + len(trace.steps) > MAX_STEPS or any(map(may_grow, trace.steps)):
        return None
    if not {word for span in trace.steps for word in _said_by(span)} <= set(opened.said):
        return None
    connection, key = ctx.session.connection(), opened.run_key
    known: dict[str | None, str] = {}
    for ids in chunks(span.id for span in trace.steps):
        known.update(connection.execute(_KNOWN, {"run": key, "ids": ids}).all())
    rows, compressor = [], zstandard.ZstdCompressor(level=1)
    for span in trace.steps:
        sent = digest(orjson.Fragment(content := to_json(redactor.step(span))))
        if span.id is None or known.get(span.id, sent) != sent:
            return None
        if span.id not in known:
            known[span.id] = sent
            rows.append({"run_key": key, "id": span.id, "digest": sent, "body": compressor.compress(content)})
    if rows:
        insert_rows(ctx.session, TraceSpanRow, rows)
        connection.execute(_EXTEND, {"run": key, "added": len(rows), "at": now()})
        connection.execute(_COUNT, {"run": key, "added": len(rows)})
    return len(rows)


def has_root(run: Run) -> bool:
    return any(may_be_root(step) for step in run.steps if not (step.by_hand or step.rebuilt_from))


def open_traces(ctx: Context, runs: Mapping[int, Run]) -> None:
    """Open those of these stored runs, by key, that are large enough. None may be open already."""
    for key, run in runs.items():
        spans = spans_of(run)
        contents = {step.id: b"" for step in run.steps} | {span.id: to_json(span) for span in spans}
        if sum(map(len, contents.values())) < _OPEN_FROM_BYTES or any(map(may_grow, spans)):
            continue
        # Only the outcome that counts is no news, since a later span may return to an earlier one.
        said = {word for span in spans for word in _said_by(span) if not word.startswith("outcome")}
        row: dict[str, Any] = {
            "run_key": key,
            "project_key": ctx.project_key,
            "run_id": run.id,
            "steps": len(contents),
        }
        row |= {"said": sorted({*said, f"outcome {run.outcome}"}), "waiting": 0, "extended_at": now()}
        insert_rows(ctx.session, OpenTraceRow, [row])
        ids = [
            {"run_key": key, "id": id, "digest": digest(orjson.Fragment(content))}
            for id, content in contents.items()
            if id
        ]
        insert_rows(ctx.session, TraceSpanRow, ids)


def close_traces(ctx: Context, run_keys: Iterable[int]) -> None:
    """Call it once their waiting spans are folded in, or are to be erased."""
    for keys in chunks(run_keys):
        for table in (TraceSpanRow, OpenTraceRow):
            ctx.session.exec(delete(table).where(col(table.run_key).in_(keys)))


def _said_by(span: Step) -> Iterator[str]:
    """What a span says that changes whose run it is, or how it counts, the first time that it is said."""
    if may_be_root(span):
        yield "root"
    if not span.background_span:
        yield "work"
    for name, value in (span.run_fields or {}).items():
        yield f"{name} {value}" if name in ("outcome", "origin") else name
