"""POST /v1/runs and /v1/scores."""

from collections.abc import Iterable

from fastapi import APIRouter, Response

from api.requests import Body, Caller
from core.base.workspace import Access
from core.intake.ingest import Report, ingest
from core.runs.formats import read_runs, read_scores
from core.runs.records import Record, Rejected

router = APIRouter()


@router.post("/runs")
def post_runs(caller: Caller, body: Body, response: Response) -> Report:
    return _store(caller, read_runs(body), response)


@router.post("/scores")
def post_scores(caller: Caller, body: Body, response: Response) -> Report:
    return _store(caller, read_scores(body), response)


def _store(caller: Access, records: Iterable[Record | Rejected], response: Response) -> Report:
    parsed = list(records)  # Before taking the write lock.
    with caller.write() as ctx:
        report = ingest(ctx, parsed, "live")
    if report.rejected and not report.accepted:
        response.status_code = 422
    return report
