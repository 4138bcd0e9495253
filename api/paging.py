"""The parameters that lists share."""

from datetime import datetime
from typing import Annotated

from fastapi import Depends, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BeforeValidator

from core.base.paging import LARGEST_PAGE
from core.runs.model import Time

# Pydantic alone would read 2027 as seconds since 1970.
_Moment = Annotated[Time, BeforeValidator(datetime.fromisoformat)]

Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE, description="The most items to give.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many items to skip.")]
Cursor = Annotated[int | None, Query(ge=1, lt=2**63, description="The `next` of the page before.")]
Since = Annotated[_Moment | None, Query(description="From this moment on. Without a zone, it is UTC.")]
Until = Annotated[_Moment | None, Query(description="Before this moment.")]


async def _refuse_unknown_filters(request: Request) -> None:
    route = request.scope["route"].dependant
    known = [parameter.alias for part in (*route.dependencies, route) for parameter in part.query_params]
    if unknown := [name for name in request.query_params if name not in known]:
        why = f"This list takes only {', '.join(known)}"
        raise RequestValidationError([{"loc": ("query", name), "msg": why} for name in unknown])


# A misspelt filter would otherwise give everything, with no sign of it.
KNOWN_FILTERS = Depends(_refuse_unknown_filters)
