"""/v1/imports: import a file as a job, read its report, and take it back."""

from io import BytesIO
from typing import Annotated

from fastapi import Body, Query
from pydantic import BaseModel, Field, PlainValidator

from api.paging import KNOWN_FILTERS, Cursor, Limit
from api.routing import Reader, Reviewer, Router
from core.base.paging import DEFAULT_PAGE, Page
from core.intake.imports import job, records
from core.intake.imports.records import Identical
from core.intake.imports.reports import ImportReport, ListedImport, page_of_imports, read_import

router = Router(tags=["imports"])

File = Annotated[
    bytes, Body(media_type="application/octet-stream"), PlainValidator(bytes, json_schema_input_type=bytes)
]
_IDENTICAL = (
    "For runs without an id that are already stored under another label: hold them back and ask, "
    "label the stored ones, or store them as separate runs."
)


class TakingBack(BaseModel, extra="forbid"):
    reason: Annotated[str, Field(min_length=1, max_length=1000)]


class HeldRuns(BaseModel, extra="forbid"):
    """`label` gives the import's label to the stored runs. `separate` stores the held ones as well."""

    choice: job.Choice


@router.post("/imports", status_code=202)
def start_import(
    caller: Reviewer,
    body: File,
    name: Annotated[str, Query(min_length=1, description="The file's name, for the report.")] = "upload",
    version: Annotated[str | None, Query(description="A version label for every run.")] = None,
    identical: Annotated[Identical, Query(description=_IDENTICAL)] = "ask",
) -> ImportReport:
    """Queue the import of a file, which is the body. Read its report until the status is not `importing`."""
    [key] = job.start_import(caller, [(name, BytesIO(body))], version=version, identical=identical)
    return get_import(caller, key)


@router.get("/imports", dependencies=[KNOWN_FILTERS])
def list_imports(caller: Reader, cursor: Cursor = None, limit: Limit = DEFAULT_PAGE) -> Page[ListedImport]:
    """List the imports, newest first."""
    with caller.read() as ctx:
        return page_of_imports(ctx, cursor, limit)


@router.get("/imports/{number}")
def get_import(caller: Reader, number: int) -> ImportReport:
    """Read an import's status and report."""
    with caller.read() as ctx:
        return read_import(ctx, number)


@router.post("/imports/{number}/stop")
def stop_import(caller: Reviewer, number: int) -> ImportReport:
    """Stop an import that is under way. What it has stored stays until it is taken back."""
    with caller.write() as ctx:
        records.stop_import(ctx, number)
    return get_import(caller, number)


@router.post("/imports/{number}/held", status_code=202)
def settle_held_runs(caller: Reviewer, number: int, asked: HeldRuns) -> ImportReport:
    """Decide about the runs that were held back because they are stored under another label. It is a job."""
    with caller.write() as ctx:
        job.settle_held(ctx, number, asked.choice)
    return get_import(caller, number)


@router.post("/imports/{number}/take-back", status_code=202)
def take_import_back(caller: Reviewer, number: int, asked: TakingBack) -> ImportReport:
    """Queue the deletion of what an import stored. A refusal names the work that rests on it."""
    with caller.write() as ctx:
        job.take_back(ctx, number, asked.reason)
    return get_import(caller, number)
