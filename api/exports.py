"""/v1/export: approved skills, and verified runs as training data."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from api.requests import Caller
from core.exports.folders import skills_as_zip
from core.exports.training import Wanted, fine_tuning_lines, preference_lines

router = APIRouter(prefix="/export")

_JSON_LINES = "application/jsonl"


@router.get("/skills")
def export_skills(caller: Caller, tenant: str | None = None) -> Response:
    with caller.read() as ctx:
        return Response(skills_as_zip(ctx, tenant), media_type="application/zip")


@router.get("/fine-tuning")
def export_fine_tuning(caller: Caller, wanted: Annotated[Wanted, Depends()]) -> Response:
    with caller.read() as ctx:
        return Response(b"".join(fine_tuning_lines(ctx, wanted)), media_type=_JSON_LINES)


@router.get("/preferences")
def export_preferences(caller: Caller, wanted: Annotated[Wanted, Depends()]) -> Response:
    with caller.read() as ctx:
        return Response(b"".join(preference_lines(ctx, wanted)), media_type=_JSON_LINES)
