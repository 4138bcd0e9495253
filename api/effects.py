"""After approval: live effects, why an experience missed a run, and past cases."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel

from api.paging import Limit, Offset
from api.routing import Reader, Reviewer, Router
from core.base.errors import ConflictError
from core.base.paging import DEFAULT_PAGE
from core.base.workspace import Access, Context
from core.guidance.case_standing import put_back, strike_off
from core.guidance.misses import Miss, explain_misses
from core.monitoring.effects.confidence import EffectReadout
from core.monitoring.effects.measuring import assess_now, assessments
from core.monitoring.effects.past_cases import PastCase, list_past_cases
from core.proposals.store import get_proposal
from core.runs.model import Name

router = Router(tags=["effects"])


class Striking(BaseModel, extra="forbid"):
    run_ids: list[Name]
    reason: str = ""


class StruckRuns(BaseModel):
    run_ids: list[str]


@router.get("/effects")
def list_effects(
    caller: Reader,
    limit: Limit = DEFAULT_PAGE,
    offset: Offset = 0,
) -> list[EffectReadout]:
    """List the last measured live effects, with any concerns first."""
    with caller.read() as ctx:
        return [found.as_json() for found in assessments(ctx, limit=limit, offset=offset)]


@router.get("/effects/{proposal_id}")
def get_effect(caller: Reader, proposal_id: str) -> EffectReadout:
    """Measure the live effect of one experience or skill now."""
    with caller.read() as ctx:
        found = assess_now(ctx, get_proposal(ctx, proposal_id))
    if found is None:
        raise ConflictError(f"{proposal_id} has never been approved for serving, so it has no live effect.")
    return found.as_json()


@router.get("/misses")
def list_misses(caller: Reader, run: str, experience: str | None = None) -> list[Miss]:
    """Explain why no experience prevented a run's failure."""
    return explain_misses(caller, run, experience)


@router.get("/past-cases")
def list_given_past_cases(caller: Reader) -> list[PastCase]:
    """List the runs that guidance has recently given as past cases."""
    with caller.read() as ctx:
        return list_past_cases(ctx)


@router.post("/past-cases/strike")
def strike_past_cases(caller: Reviewer, asked: Striking) -> StruckRuns:
    """Stop giving these runs as past cases."""
    return _mark(strike_off, caller, asked)


@router.post("/past-cases/put-back")
def put_back_past_cases(caller: Reviewer, asked: Striking) -> StruckRuns:
    """Allow these runs as past cases again."""
    return _mark(put_back, caller, asked)


def _mark(act: Callable[[Context, Sequence[str], str], None], caller: Access, asked: Striking) -> StruckRuns:
    with caller.write() as ctx:
        act(ctx, asked.run_ids, asked.reason)
    return StruckRuns(run_ids=asked.run_ids)
