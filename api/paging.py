"""The parameters that lists share."""

from typing import Annotated

from fastapi import Query

from core.base.paging import LARGEST_PAGE
from core.runs.model import Time

Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE, description="The most items to give.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many items to skip.")]
Cursor = Annotated[int | None, Query(ge=1, lt=2**63, description="The `next` of the page before.")]
Since = Annotated[Time | None, Query(description="From this moment on. Without a zone, it is UTC.")]
Until = Annotated[Time | None, Query(description="Before this moment.")]
