"""/v1/export: approved skills, and verified runs as training data."""

from typing import Annotated

from fastapi import Depends, Response

from api.routing import Reader, Router
from api.schema import file_reply
from core.exports.folders import skills_as_zip
from core.exports.training import Wanted, fine_tuning_lines, preference_lines

router = Router(prefix="/export", tags=["exports"])

_JSON_LINES, _ZIP = "application/jsonl", "application/zip"


@router.get("/skills", **file_reply(_ZIP))
def export_skills(caller: Reader, tenant: str | None = None) -> Response:
    """Download the approved skills as a zip of folders."""
    with caller.read() as ctx:
        return Response(skills_as_zip(ctx, tenant), media_type=_ZIP)


@router.get("/fine-tuning", **file_reply(_JSON_LINES))
def export_fine_tuning(caller: Reader, wanted: Annotated[Wanted, Depends()]) -> Response:
    """Download the runs that passed, as chats for fine-tuning."""
    with caller.read() as ctx:
        return Response(b"".join(fine_tuning_lines(ctx, wanted)), media_type=_JSON_LINES)


@router.get("/preferences", **file_reply(_JSON_LINES))
def export_preferences(caller: Reader, wanted: Annotated[Wanted, Depends()]) -> Response:
    """Download preference pairs of a passed and a failed run."""
    with caller.read() as ctx:
        return Response(b"".join(preference_lines(ctx, wanted)), media_type=_JSON_LINES)
