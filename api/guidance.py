"""POST /v1/guidance, its log, and its explanation."""

from typing import Annotated

from fastapi import APIRouter, Query

from api.requests import Body, Caller, parsed
from core.guidance import log
from core.guidance.explaining import Explanation, explain
from core.guidance.matching import Task
from core.guidance.retrieval import Guidance, guide

router = APIRouter()


@router.post("/guidance")
def post_guidance(
    caller: Caller, body: Body, wait_s: Annotated[float | None, Query(ge=0, le=86_400)] = None
) -> Guidance:
    return guide(caller, parsed(body, Task), wait_s)


@router.post("/guidance/explain")
def explain_guidance(caller: Caller, body: Body) -> Explanation:
    return explain(caller, parsed(body, Task))


@router.get("/guidance/{call_id}")
def get_guidance(caller: Caller, call_id: str) -> log.Call:
    with caller.read() as ctx:
        return log.get_call(ctx, call_id)
