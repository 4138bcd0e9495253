"""The run that a runner hands in for an attempt, with the steps that were traced during it."""

from typing import Any

from pydantic_core import to_json

from core.base.errors import InvalidError
from core.base.workspace import Context
from core.intake.ingest import ingest
from core.runs.formats import read_runs
from core.runs.model import Run
from core.runs.records import Record, Rejected


def read(ctx: Context, sent: dict[str, Any]) -> Run:
    [record] = read_runs(to_json(sent, inf_nan_mode="null"))
    if isinstance(record, Rejected):
        raise InvalidError(f"The run cannot be read: {record.why}")
    assert isinstance(record.item, Run)
    return record.item


def store(ctx: Context, run: Run) -> None:
    if rejected := ingest(ctx, [Record("run", run)], "trial").rejected:
        raise InvalidError(rejected[0].why)
