"""POST /v1/guidance, its log, and its explanation."""

from typing import Annotated

import orjson
from fastapi import Depends, Query, Response

from api.routing import Needs, Reader, Router
from core.base.workspace import Access
from core.guidance import log
from core.guidance.explaining import Explanation, explain
from core.guidance.matching import Task
from core.guidance.retrieval import Guidance, guide

router = Router(tags=["guidance"])


@router.post("/guidance", response_model=Guidance)
def ask_for_guidance(
    caller: Annotated[Access, Depends(Needs("guidance"))],
    task: Task,
    wait_s: Annotated[float | None, Query(ge=0, le=86_400)] = None,
) -> Response:
    """Get the guidance for a task.

    The call is logged. It waits for the embedder and the index, for at most `wait_s` seconds if that is
    given. A trial's runner adds `trial` and `arm`. For a case that is a conversation, it sends a fresh
    `conversation_id` for each attempt, and first asks for each of the assignment's `earlier_turns`.
    """
    # FastAPI would check the reply again, in another thread.
    return Response(orjson.dumps(guide(caller, task, wait_s)), media_type="application/json")


@router.post("/guidance/explain")
def explain_guidance(caller: Reader, task: Task) -> Explanation:
    """Preview a task's guidance, with the reasons for near misses. The call is not logged."""
    return explain(caller, task)


@router.get("/guidance/{call_id}")
def get_guidance_call(caller: Reader, call_id: str) -> log.Call:
    """Read what an earlier call was given."""
    with caller.read() as ctx:
        return log.get_call(ctx, call_id)
