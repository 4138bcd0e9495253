"""Reading the spans that wait beside an open trace's run. `core.runs.open_traces` puts them there."""

from collections import defaultdict
from collections.abc import Iterable

import zstandard
from sqlmodel import col, select

from core.base.workspace import Context
from core.runs.formats.recorded import record_of, spans_of, with_spans
from core.runs.formats.traces import trace_run
from core.runs.model import Run, Step
from db.bulk import chunks
from db.tables.runs import TraceSpanRow


def late_spans(ctx: Context, run_keys: Iterable[int]) -> dict[int, list[Step]]:
    found = defaultdict(list)
    query = select(TraceSpanRow.run_key, TraceSpanRow.body).where(col(TraceSpanRow.body).is_not(None))
    for keys in chunks(run_keys):
        for key, body in ctx.session.exec(query.where(col(TraceSpanRow.run_key).in_(keys))):
            found[key].append(Step.model_validate_json(zstandard.decompress(body or b"")))
    return dict(found)


def with_late_spans(run: Run, late: list[Step]) -> Run:
    """The run as it will be once these are folded into it."""
    spans = [*spans_of(run), *late]
    whole = trace_run(str(run.id), spans) if run.from_spans is None else with_spans(record_of(run), spans)
    # The stored run has these from its guidance, or from the way that it came in.
    return whole.model_copy(update={"origin": run.origin, "version": run.version})
