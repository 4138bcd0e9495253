"""Giving a trial's run the spans that an exporter sent for it, before the run was handed in or after.

The trace is stored as a run of the trial too, since it may be of a try that is never handed in.
"""

from collections.abc import Collection, Iterable, Sequence

from sqlmodel import col, select, update

from core.base.workspace import Context
from core.runs.bodies import find_rows, load_runs
from core.runs.formats.recorded import spans_of
from core.runs.model import Run, Step
from core.runs.records import Trace
from core.runs.redaction import Redactor
from core.runs.store import Arrival, RunBatch, Stored
from core.runs.trial_traces import attempt_of, traced_in_trial
from core.scoring.series import refresh_observations
from db.bulk import chunks
from db.tables.runs import RunRow
from db.tables.trials import AttemptRow


def spans_ahead(ctx: Context, run: Run) -> list[Step]:
    """The stored spans of a run that is being handed in: those of its trace, or else of its guidance."""
    if trace_id := _trace_id(run):
        rows = [row for row in find_rows(ctx, [trace_id]).values() if row.origin == "trial"]
    else:
        rows = [row for row in _guided_by(ctx, run.guidance_ids or ()) if row.digest is None]
    return [span for trace in load_runs(ctx, (row.key for row in rows)).values() for span in spans_of(trace)]


def add_late_spans(ctx: Context, changed: Iterable[Stored], redactor: Redactor) -> None:
    """Pass the spans of trials' traces on to the runs that have been handed in for them."""
    if not (own := [one for one in changed if one.run.origin == "trial"]):
        return
    traces = [one.run for one in own if one.digest is None]
    _leave_live_data(ctx, [one for one in own if one.before and one.before.origin != "trial"])
    by_id = [key for trace in traces if (key := attempt_of(trace.id))]
    by_guidance = [
        name for trace in traces if attempt_of(trace.id) is None for name in trace.guidance_ids or ()
    ]
    attempts = select(AttemptRow.run_id)
    run_ids = [
        name
        for some in chunks(by_id)
        for name in ctx.session.exec(attempts.where(col(AttemptRow.key).in_(some)))
    ]
    rows = [*find_rows(ctx, run_ids).values(), *(row for row in _guided_by(ctx, by_guidance) if row.digest)]
    runs = load_runs(ctx, {row.key for row in rows}).values()
    batch = RunBatch(ctx, (str(run.id) for run in runs), "trial", redactor)
    for run in runs:
        spans = [span for trace in traces if _is_of(trace, run) for span in spans_of(trace)]
        if new := unseen(spans, run.steps):
            batch.add(Arrival.of("trace", Trace(str(run.id), new), None))
    batch.save()


def traces_of(ctx: Context, attempts: Collection[AttemptRow]) -> list[RunRow]:
    """The traces that were stored for any try at these attempts."""
    query = select(RunRow).where(RunRow.project_key == ctx.project_key)
    rows = [row for one in attempts for row in ctx.session.exec(query.where(traced_in_trial(one.key)))]
    runs = load_runs(ctx, (row.key for row in find_rows(ctx, (one.run_id for one in attempts)).values()))
    guided = _guided_by(ctx, [name for run in runs.values() for name in run.guidance_ids or ()])
    return list({row.key: row for row in [*rows, *guided] if row.key not in runs}.values())


def unseen(spans: Iterable[Step], known: Iterable[Step]) -> list[Step]:
    """The spans of other ids. A runner and an exporter send the same ones, and not always to the letter."""
    ids = {step.id for step in known}
    return [span for span in spans if span.id not in ids]


def _leave_live_data(ctx: Context, turned: list[Stored]) -> None:
    """Undo what was noted of traces that looked live until a span named a trial's guidance."""
    for some in chunks(turned):
        rows = update(RunRow).where(col(RunRow.key).in_([one.key for one in some]))
        ctx.session.exec(rows.values(other_unit=False, unjoined_since=None))
        refresh_observations(ctx, {str(one.run.id): one.key for one in some})


def _trace_id(run: Run) -> str | None:
    named = (run.model_extra or {}).get("trace_id")
    return named if isinstance(named, str) and attempt_of(named) is not None else None


def _is_of(trace: Run, run: Run) -> bool:
    if trace_id := _trace_id(run):
        return trace.id == trace_id
    return not set(trace.guidance_ids or ()).isdisjoint(run.guidance_ids or ())


def _guided_by(ctx: Context, guidance_ids: Sequence[str]) -> list[RunRow]:
    query = select(RunRow).where(RunRow.project_key == ctx.project_key, RunRow.origin == "trial")
    return [
        row
        for some in chunks(guidance_ids)
        for row in ctx.session.exec(query.where(col(RunRow.guidance_id).in_(some)))
    ]
