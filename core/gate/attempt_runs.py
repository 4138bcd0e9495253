"""The run that a runner hands in for an attempt, with the steps that were traced during it."""

from typing import Any

from pydantic_core import to_json

from core.base.errors import InvalidError
from core.base.workspace import Context
from core.intake.attempts import spans_ahead, unseen
from core.intake.ingest import ingest
from core.runs.formats import read_runs
from core.runs.formats.otlp import read_otlp_json
from core.runs.formats.recorded import OPEN_IN_A_TRIAL, with_spans
from core.runs.model import Run, Step
from core.runs.records import Record, Rejected, Trace


def read(ctx: Context, sent: dict[str, Any]) -> Run:
    """The run with its spans: those that it carries in `otlp`, and those that an exporter sent ahead."""
    own = {name: value for name, value in sent.items() if name != "otlp"}
    [record] = read_runs(to_json(own, inf_nan_mode="null"))
    if isinstance(record, Rejected):
        raise InvalidError(f"The run cannot be read: {record.why}")
    run = record.item
    assert isinstance(run, Run)
    spans = _carried(sent.get("otlp") or {})
    return with_spans(run, unseen(spans + unseen(spans_ahead(ctx, run), spans), run.steps))


def store(ctx: Context, run: Run) -> None:
    """Store the run as it was scored. Later spans add to its steps and its cost, and to nothing else."""
    if run.from_spans:
        run = run.model_copy(update={"from_spans": sorted(OPEN_IN_A_TRIAL.intersection(run.from_spans))})
    if rejected := ingest(ctx, [Record("run", run)], "trial").rejected:
        raise InvalidError(rejected[0].why)


def _carried(export: Any) -> list[Step]:
    spans: dict[str | None, Step] = {}
    for record in read_otlp_json(export, "otlp"):
        # A check of tool calls would pass for want of the very span that was lost.
        if isinstance(record, Rejected):
            raise InvalidError(f"The run cannot be read: {record.where}: {record.why}")
        if isinstance(record.item, Trace):
            spans |= {span.id: span for span in record.item.steps}
    return list(spans.values())
