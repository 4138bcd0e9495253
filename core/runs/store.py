"""Writing runs: each is stored once, and may be extended later."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, bindparam
from sqlmodel import col, func, select

from core.base.errors import ConflictError, VetloopError
from core.base.text import digest
from core.base.workspace import Context
from core.runs.arrivals import last_removed_key, note_arrival
from core.runs.attribution import Attribution
from core.runs.background import Tracing, is_background
from core.runs.bodies import find_rows, load_runs, pack, to_json
from core.runs.earlier_readings import is_same_span, last_read_earlier
from core.runs.features import TaskFeatures
from core.runs.formats import trace_run
from core.runs.formats.atif_segments import as_segment, is_first_file, is_segment
from core.runs.formats.costs import priced, unpriced
from core.runs.formats.joining import sent_spans
from core.runs.formats.recorded import record_of, spans_of, with_spans
from core.runs.indexing import index_runs, unindex_runs
from core.runs.late_spans import late_spans
from core.runs.merging import Merger
from core.runs.model import Origin, Run, Step
from core.runs.open_traces import close_traces, find_open, has_root, open_traces
from core.runs.records import Rejected, Trace
from core.runs.redaction import Redactor
from core.runs.summary import summarise
from db.bulk import insert_rows, table_of
from db.columns import now
from db.tables.runs import RunBodyRow, RunRow

_RUNS_IN_A_COHORT = 16_384


@dataclass(frozen=True, slots=True)
class Arrival:
    """A run, or some spans of one, with the id that it is stored under."""

    where: str
    id: str
    item: Run | Trace
    digest: str | None
    version: str | None

    @classmethod
    def of(cls, where: str, item: Run | Trace, version: str | None) -> "Arrival":
        """The arrival of a run or trace. `version` replaces the label that the run came with."""
        if isinstance(item, Trace):
            return cls(where, item.id, item, None, version)
        run = item.model_copy(update={"version": version}) if version else item
        content = digest(content_of(run))
        return cls(where, run.id or content, run, content, version)


@dataclass(frozen=True, slots=True)
class Stored:
    key: int
    run: Run
    digest: str | None
    arrived_at: datetime
    # The run as the database holds it, unless it is new.
    before: Run | None

    @property
    def started_at(self) -> datetime:
        return self.run.started_at or self.arrived_at


def content_of(run: Run) -> dict[str, Any]:
    """What a derived id covers."""
    return run.model_dump(mode="json", exclude_none=True, exclude={"id", "origin"})


def last_key(ctx: Context) -> int:
    """The largest run key so far. Inside a write, any later run of the project has a larger one."""
    return ctx.session.exec(select(func.max(RunRow.key))).one() or 0


def new_keys(ctx: Context, count: int) -> Iterator[int]:
    """Keys for this many new runs. Write those before you ask again."""
    after = last_removed_key(ctx) if count else 0
    return iter(ctx.workspace.database.new_keys(ctx.session.connection(), table_of(RunRow), count, after))


def cohort_of(key: int) -> int:
    return key // _RUNS_IN_A_COHORT


def in_any_cohort(ctx: Context, runs: type[RunRow] = RunRow) -> ColumnElement[bool]:
    """A condition that is true of every run. It lets a query use an index that begins with the cohort."""
    return col(runs.cohort).in_(range(cohort_of(last_key(ctx)) + 1))


class RunBatch:
    """A batch of arrivals, held in memory so that any number of them costs the same few statements."""

    def __init__(self, ctx: Context, run_ids: Iterable[str], origin: Origin, redactor: Redactor) -> None:
        self.duplicates = self.set_aside = 0
        self.rejected: list[Rejected] = []
        self._ctx = ctx
        self._origin = origin
        self._redactor = redactor
        self._rows = find_rows(ctx, run_ids := set(run_ids))
        self._new_keys = new_keys(ctx, len(run_ids) - len(self._rows))
        self._open = find_open(ctx, self._rows)
        self._late = late_spans(ctx, (one.run_key for one in self._open.values() if one.waiting))
        # The traces that are likely to get more spans.
        self._growing: dict[str, Stored] = {}
        self._changed: dict[str, Stored] = {}
        self._relabelled: set[str] = set()

    def add(self, arrival: Arrival) -> None:
        """Add an arrival to the batch, or reject it.

        It is a duplicate if it holds nothing new, or would bring back what was erased.
        """
        faults = len(self.rejected)
        try:
            if not self._take(arrival) and len(self.rejected) == faults:
                self.duplicates += 1
        except VetloopError as error:
            self.rejected.append(Rejected(arrival.where, str(error)))

    def save(self) -> list[Stored]:
        changed = self._attributed()
        rules = TaskFeatures.load(self._ctx)
        background = {stored.key for stored in changed if is_background(stored.run)}
        aside = bool(background) and not Tracing.load(self._ctx).count_background
        rows = [
            summarise(stored.run, rules)
            | {"key": stored.key, "cohort": cohort_of(stored.key)}
            | {"project_key": self._ctx.project_key, "digest": stored.digest, "started_at": stored.started_at}
            | {"set_aside": aside if stored.key in background else None}
            for stored in changed
        ]
        self.set_aside = len(background) * aside
        replaced = {stored.key: stored.before for stored in changed if stored.before}
        write_runs(self._ctx, rows, {stored.key: stored.run for stored in changed}, replaced)
        close_traces(self._ctx, (self._open.pop(name).run_key for name in self._changed.keys() & self._open))
        self._open_growing(dict(zip(self._changed, changed, strict=True)))
        return changed

    def _open_growing(self, saved: Mapping[str, Stored]) -> None:
        growing = (saved.get(name, one) for name, one in self._growing.items() if name not in self._open)
        open_traces(self._ctx, {one.key: one.run for one in growing if _takes_late_spans(one)})

    def _attributed(self) -> list[Stored]:
        attribution = Attribution(self._ctx, (stored.run for stored in self._changed.values()))
        runs = (
            attribution.of(one.run, relabelled=name in self._relabelled)
            for name, one in self._changed.items()
        )
        pairs = zip(self._changed.values(), runs, strict=True)
        return [stored if run is stored.run else replace(stored, run=run) for stored, run in pairs]

    def _take(self, arrival: Arrival) -> bool:
        if arrival.version:
            self._relabelled.add(arrival.id)
        seen = self._changed.get(arrival.id) or self._rows.get(arrival.id)
        if seen and arrival.digest and seen.digest == arrival.digest:
            return False
        if isinstance(seen, RunRow) and seen.erased:
            return False
        known = self._load(seen) if isinstance(seen, RunRow) else seen
        if known and known.run.steps_trimmed and not getattr(arrival.item, "steps_trimmed", None):
            raise ConflictError(f"run {arrival.id} has been trimmed by retention, and takes no more content")
        if isinstance(arrival.item, Trace):
            run = self._with_spans(arrival, arrival.item, known)
        elif known and known.key in self._late:
            self._take(Arrival.of(arrival.where, Trace(arrival.id, []), None))
            return self._take(arrival)
        else:
            run = self._with_run(arrival, arrival.item, known)
        if known is None:
            stored = Stored(next(self._new_keys), run, arrival.digest, now(), None)
        else:
            stored = replace(known, run=run, digest=arrival.digest or known.digest)
        if self._origin == "live" and _may_go_on(arrival, run, known):
            self._growing[arrival.id] = stored
        if known and not self._late.pop(known.key, None) and to_json(run) == to_json(known.run):
            return False
        self._changed[arrival.id] = stored
        return True

    def _load(self, row: RunRow) -> Stored:
        run = load_runs(self._ctx, [row.key], as_stored=True)[row.key]
        return Stored(row.key, run, row.digest, row.started_at, run)

    def _with_run(self, arrival: Arrival, sent: Run, known: Stored | None) -> Run:
        run = self._redactor.run(sent)
        run = run.model_copy(update={"id": arrival.id, "origin": run.origin or self._origin})
        if known is None:
            return priced(run)
        merger = Merger(arrival.id, self._redactor)
        if (spans := spans_of(known.run)) and _is_record_of(run, spans):
            if known.run.from_spans is None:
                # Whatever the record says, a trace that is a trial's stays so.
                origin = "trial" if known.run.origin == "trial" else run.origin
                return with_spans(run.model_copy(update={"origin": origin}), spans)
            before = record_of(known.run)
            record = merger.runs(before, unpriced(run))
            return known.run if to_json(record) == to_json(before) else with_spans(record, spans)
        merged = merger.runs(unpriced(known.run), unpriced(run))
        # An estimate stands until the run changes, whatever has become of the prices.
        return known.run if to_json(merged) == to_json(unpriced(known.run)) else priced(merged)

    def _with_spans(self, arrival: Arrival, sent: Trace, known: Stored | None) -> Run:
        merger = Merger(arrival.id, self._redactor)
        steps, version = (known.run.steps, known.run.version) if known else ([], None)
        if version and arrival.version not in (None, version):
            raise merger.conflict("version")
        record = record_of(known.run) if known and known.digest else None
        if known and record and _is_record_of(record, sent.steps):
            whole, spans = False, spans_of(known.run)
        elif known and is_first_file(known.run) and all(map(is_segment, sent.steps)):
            record = None
            whole, spans = False, [as_segment(unpriced(known.run))]
        else:
            record = None
            whole = bool(known and known.digest and not all(map(is_segment, [*steps, *sent.steps])))
            spans = steps if whole else [*sent_spans(steps)]
        late = self._late.get(known.key, []) if known else []
        merged, conflicting = merger.spans(spans, [*late, *map(self._redactor.step, sent.steps)])
        if conflicting and known and known.key <= last_read_earlier(self._ctx):
            stored = {span.id: span for span in spans}
            conflicting = [
                span for span in conflicting if not is_same_span(stored.get(span.id, Step()), span)
            ]
        self.rejected += [
            Rejected(f"{arrival.where}, span {span.id}", str(merger.conflict(f"step {span.id}")))
            for span in conflicting
        ]
        if record and merged != spans:
            return with_spans(
                record.model_copy(update={"version": record.version or arrival.version}), merged
            )
        # A trace that was sent as a whole run has said what it is, so spans only add to its steps.
        if known and (whole or merged == spans):
            own = merged if whole else steps
            return known.run.model_copy(update={"steps": own, "version": version or arrival.version})
        run = trace_run(arrival.id, merged)
        run.origin = run.origin or (known.run.origin if known else self._origin)
        run.version = arrival.version or run.version or version
        return run


def _may_go_on(arrival: Arrival, run: Run, known: Stored | None) -> bool:
    """Whether more spans are likely. An exporter sends the root last, as it ends last."""
    came = isinstance(arrival.item, Trace) and bool(arrival.item.steps)
    return came and (not has_root(run) or (known is not None and has_root(known.run)))


def _takes_late_spans(stored: Stored) -> bool:
    """Whether the run is derived from spans. A trial's are passed on to its attempt, so they cannot wait."""
    run = stored.run
    return (
        bool(run.made_from_spans)
        and (stored.digest is None or run.from_spans is not None)
        and run.origin != "trial"
    )


def _is_record_of(run: Run, spans: list[Step]) -> bool:
    """Whether a run is the agent's own record beside these spans, rather than an export that holds them."""
    if run.made_from_spans or any(map(is_segment, spans)):
        return False
    return {step.id for step in run.steps}.isdisjoint(span.id for span in spans)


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
    if rows:
        note_arrival(ctx)
