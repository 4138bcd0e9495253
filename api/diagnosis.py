"""GET /v1/diagnosis, and the adjustments that follow from it."""

from pydantic import BaseModel

from api.routing import Reader, Reviewer, Router
from core.monitoring import diagnosing
from core.monitoring.adjustments import deciding
from core.monitoring.diagnosing import DiagnosisReadout

router = Router(tags=["diagnosis"])


class Dismissal(BaseModel, extra="forbid"):
    reason: str = ""


class AdjustmentTrial(BaseModel, extra="forbid"):
    """The name of the case set to try an adjustment on."""

    cases: str


class AcceptedAdjustment(BaseModel):
    """An accepted adjustment, and the candidate that it became if it is advice."""

    id: str
    experience: str | None


class TriedAdjustment(BaseModel):
    id: str
    trial: int


class DismissedAdjustment(BaseModel):
    id: str


@router.get("/diagnosis")
def get_diagnosis(caller: Reader, fresh: bool = False) -> DiagnosisReadout:
    """Read the diagnosis. Pass `fresh` to recompute it."""
    return diagnosing.readout(caller, fresh=fresh)


@router.post("/adjustments/{adjustment_id}/accept")
def accept_adjustment(caller: Reviewer, adjustment_id: str) -> AcceptedAdjustment:
    """Put an adjustment in the draft, or propose its experience."""
    adjustment = diagnosing.get_adjustment(caller, adjustment_id)
    with caller.write() as ctx:
        candidate = deciding.accept(ctx, adjustment)
    return AcceptedAdjustment(id=adjustment_id, experience=candidate.id if candidate else None)


@router.post("/adjustments/{adjustment_id}/try")
def try_adjustment(caller: Reviewer, adjustment_id: str, asked: AdjustmentTrial) -> TriedAdjustment:
    """Open a trial of an adjustment."""
    adjustment = diagnosing.get_adjustment(caller, adjustment_id)
    with caller.write() as ctx:
        return TriedAdjustment(id=adjustment_id, trial=deciding.try_out(ctx, adjustment, asked.cases).id)


@router.post("/adjustments/{adjustment_id}/dismiss")
def dismiss_adjustment(caller: Reviewer, adjustment_id: str, asked: Dismissal) -> DismissedAdjustment:
    """Stop suggesting an adjustment."""
    adjustment = diagnosing.get_adjustment(caller, adjustment_id)
    with caller.write() as ctx:
        deciding.dismiss(ctx, adjustment, asked.reason)
    return DismissedAdjustment(id=adjustment_id)
