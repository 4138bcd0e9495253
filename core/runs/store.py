"""Writing runs: each is stored once, and may be extended later."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import func, select

from core.base.errors import ConflictError
from core.base.text import digest
from core.base.workspace import Context
from core.runs.bodies import find_rows, load_runs, pack, to_json
from core.runs.features import TaskFeatures
from core.runs.formats import trace_run
from core.runs.indexing import index_runs, unindex_runs
from core.runs.merging import merge_runs, merge_steps
from core.runs.model import Origin, Run
from core.runs.records import Trace
from core.runs.redaction import Redactor
from core.runs.summary import summarise
from db.bulk import insert_rows, table_of
from db.columns import now
from db.tables.runs import RunBodyRow, RunRow


@dataclass(frozen=True, slots=True)
class Arrival:
    """A run, or some spans of one, with the id that it is stored under."""

    id: str
    item: Run | Trace
    digest: str | None
    version: str | None

    @classmethod
    def of(cls, item: Run | Trace, version: str | None = None) -> "Arrival":
        """`version` replaces the label that the run came with."""
        if isinstance(item, Trace):
            return cls(item.id, item, None, version)
        run = item.model_copy(update={"version": version}) if version else item
        content = digest(run.model_dump(mode="json", exclude_none=True, exclude={"id", "origin"}))
        return cls(run.id or content, run, content, version)


@dataclass(slots=True)
class Stored:
    key: int
    run: Run
    digest: str | None
    arrived_at: datetime

    @property
    def started_at(self) -> datetime:
        return self.run.started_at or self.arrived_at


class RunBatch:
    """Collects arrivals in memory, so that any number of them costs the same few statements."""

    def __init__(self, ctx: Context, run_ids: Iterable[str], origin: Origin, redactor: Redactor) -> None:
        self._ctx = ctx
        self._origin = origin
        self._redactor = redactor
        self._rows = find_rows(ctx, run_ids)
        self._last_key = ctx.session.exec(select(func.max(RunRow.key))).one() or 0
        self._changed: dict[str, Stored] = {}
        self._replaced: dict[int, Run] = {}

    def add(self, arrival: Arrival) -> bool:
        """False if it holds nothing new, or would bring back what was erased."""
        seen = self._changed.get(arrival.id) or self._rows.get(arrival.id)
        if seen and arrival.digest and seen.digest == arrival.digest:
            return False
        if isinstance(seen, RunRow) and seen.erased:
            return False
        known = self._known(arrival.id)
        run = self._combine(arrival, known)
        if known is None:
            self._last_key += 1
            self._changed[arrival.id] = Stored(self._last_key, run, arrival.digest, now())
            return True
        if to_json(run) == to_json(known.run):
            return False
        if arrival.id not in self._changed:
            self._replaced[known.key] = known.run
        self._changed[arrival.id] = Stored(known.key, run, arrival.digest, known.arrived_at)
        return True

    def save(self) -> list[Stored]:
        changed = list(self._changed.values())
        rules = TaskFeatures.load(self._ctx)
        rows = [
            summarise(stored.run, rules)
            | {"key": stored.key, "project_key": self._ctx.project_key}
            | {"digest": stored.digest, "started_at": stored.started_at}
            for stored in changed
        ]
        write_runs(self._ctx, rows, {stored.key: stored.run for stored in changed}, self._replaced)
        return changed

    def _known(self, run_id: str) -> Stored | None:
        if run_id in self._changed or run_id not in self._rows:
            return self._changed.get(run_id)
        row = self._rows[run_id]
        return Stored(row.key, load_runs(self._ctx, [row.key])[row.key], row.digest, row.started_at)

    def _combine(self, arrival: Arrival, known: Stored | None) -> Run:
        if isinstance(arrival.item, Run):
            run = self._redactor.run(arrival.item)
            run = run.model_copy(update={"id": arrival.id, "origin": run.origin or self._origin})
            return merge_runs(known.run, run) if known else run
        steps = [self._redactor.step(step) for step in arrival.item.steps]
        merged = merge_steps(arrival.id, known.run.steps if known else [], steps)
        if known and len(merged) == len(known.run.steps):
            return known.run
        if known and known.digest:
            raise ConflictError(f"run {arrival.id} was stored whole, so spans cannot extend it")
        run = trace_run(arrival.id, merged)
        run.id = arrival.id
        run.origin = known.run.origin if known else run.origin or self._origin
        run.version = arrival.version or run.version or (known.run.version if known else None)
        return run


def write_runs(
    ctx: Context, rows: list[dict[str, Any]], runs: Mapping[int, Run], replaced: Mapping[int, Run]
) -> None:
    """Write rows, bodies and index entries together. `replaced` has the old content of stored runs."""
    bodies = [{"run_key": key, "body": body} for key, body in zip(runs, pack(runs.values()), strict=True)]
    for model, key, values in ((RunRow, "key", rows), (RunBodyRow, "run_key", bodies)):
        insert_rows(ctx.session, model, [row for row in values if row[key] not in replaced])
        if updates := [row | {"target": row[key]} for row in values if row[key] in replaced]:
            table = table_of(model)
            statement = table.update().where(table.c[key] == bindparam("target"))
            ctx.session.connection().execute(statement, updates)
    unindex_runs(ctx, replaced)
    index_runs(ctx, runs)
