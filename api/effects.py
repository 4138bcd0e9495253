"""After approval: live effects, why an experience missed a run, and past cases."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from api.requests import Body, Caller, parsed
from core.base.errors import ConflictError
from core.base.workspace import Access, Context
from core.guidance.case_standing import put_back, strike_off
from core.guidance.misses import Miss, explain_misses
from core.monitoring.effects.measuring import assess_now, assessments
from core.monitoring.effects.past_cases import PastCase, list_past_cases
from core.proposals.store import get_proposal
from core.runs.model import Name

router = APIRouter()


class Striking(BaseModel, extra="forbid"):
    run_ids: list[Name]
    reason: str = ""


@router.get("/effects")
def list_effects(
    caller: Caller,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[dict[str, Any]]:
    with caller.read() as ctx:
        return [found.as_json() for found in assessments(ctx, limit=limit, offset=offset)]


@router.get("/effects/{proposal_id}")
def get_effect(caller: Caller, proposal_id: str) -> dict[str, Any]:
    with caller.read() as ctx:
        found = assess_now(ctx, get_proposal(ctx, proposal_id))
    if found is None:
        raise ConflictError(f"{proposal_id} has never been approved for serving, so it has no live effect.")
    return found.as_json()


@router.get("/misses")
def get_misses(caller: Caller, run: str, experience: str | None = None) -> list[Miss]:
    return explain_misses(caller, run, experience)


@router.get("/past-cases")
def get_past_cases(caller: Caller) -> list[PastCase]:
    with caller.read() as ctx:
        return list_past_cases(ctx)


@router.post("/past-cases/strike")
def strike(caller: Caller, body: Body) -> dict[str, list[str]]:
    return _mark(strike_off, caller, body)


@router.post("/past-cases/put-back")
def unstrike(caller: Caller, body: Body) -> dict[str, list[str]]:
    return _mark(put_back, caller, body)


def _mark(
    act: Callable[[Context, Sequence[str], str], None], caller: Access, body: bytes
) -> dict[str, list[str]]:
    asked = parsed(body, Striking)
    with caller.write() as ctx:
        act(ctx, asked.run_ids, asked.reason)
    return {"run_ids": asked.run_ids}
