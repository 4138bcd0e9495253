"""GET /v1/diagnosis, and the adjustments that follow from it."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from api.requests import Body, Caller, parsed
from core.monitoring import diagnosing
from core.monitoring.adjustments import deciding

router = APIRouter()


class Dismissal(BaseModel, extra="forbid"):
    reason: str = ""


class Trying(BaseModel, extra="forbid"):
    cases: str


@router.get("/diagnosis")
def get_diagnosis(caller: Caller, fresh: bool = False) -> dict[str, Any]:
    return diagnosing.readout(caller, fresh=fresh)


@router.post("/adjustments/{adjustment_id}/accept")
def accept(caller: Caller, adjustment_id: str) -> dict[str, str | None]:
    adjustment = diagnosing.get_adjustment(caller, adjustment_id)
    with caller.write() as ctx:
        candidate = deciding.accept(ctx, adjustment)
    return {"id": adjustment_id, "experience": candidate.id if candidate else None}


@router.post("/adjustments/{adjustment_id}/try")
def try_out(caller: Caller, adjustment_id: str, body: Body) -> dict[str, str | int]:
    cases = parsed(body, Trying).cases
    adjustment = diagnosing.get_adjustment(caller, adjustment_id)
    with caller.write() as ctx:
        return {"id": adjustment_id, "trial": deciding.try_out(ctx, adjustment, cases).id}


@router.post("/adjustments/{adjustment_id}/dismiss")
def dismiss(caller: Caller, adjustment_id: str, body: Body) -> dict[str, str]:
    reason = parsed(body, Dismissal).reason
    adjustment = diagnosing.get_adjustment(caller, adjustment_id)
    with caller.write() as ctx:
        deciding.dismiss(ctx, adjustment, reason)
    return {"id": adjustment_id}
