"""Sets of remedies: starting one, moving it on between its trials, and one decision on all of it."""

from pydantic import BaseModel

from api.routing import Reviewer, Router
from api.trials import Runner, RunnerOrReader
from core.gate.remedy_sets import approve_set, reject_set
from core.mining.sets import job, stages
from core.mining.sets.model import SetPlan
from core.mining.sets.readouts import RemedySet, list_sets

router = Router(prefix="/remedy-sets", tags=["mining"])


class SetRejection(BaseModel, extra="forbid"):
    """Send the set's `stamp` as `seen`, to notice a colleague's change."""

    reason: str = ""
    seen: str | None = None


class SetApproval(SetRejection):
    """A set that was not confirmed takes a reason. With `release`, its remedies alone go live."""

    release: bool = False


@router.post("")
def start_remedy_set(caller: Runner, plan: SetPlan) -> RemedySet:
    """Start trying a set of remedies, or resume the one under way."""
    with caller.write() as ctx:
        return RemedySet.read(ctx, job.start_set(ctx, plan))


@router.get("")
def list_remedy_sets(caller: RunnerOrReader) -> list[RemedySet]:
    """List the latest sets of remedies."""
    with caller.read() as ctx:
        return list_sets(ctx)


@router.get("/{number}")
def get_remedy_set(caller: RunnerOrReader, number: int) -> RemedySet:
    """Read a set, with its remedies and the trial that it waits for."""
    with caller.read() as ctx:
        return RemedySet.read(ctx, number)


@router.post("/{number}/advance")
def advance_remedy_set(caller: Runner, number: int) -> RemedySet:
    """Start a set's next stage now, if its trial has ended.

    Otherwise the server does so within five minutes.
    """
    with caller.write() as ctx:
        job.move_on(ctx)
        return RemedySet.read(ctx, number)


@router.post("/{number}/cancel")
def cancel_remedy_set(caller: Runner, number: int) -> RemedySet:
    """Stop a set. Its remedies stay candidates."""
    with caller.write() as ctx:
        stages.cancel(ctx, number)
        return RemedySet.read(ctx, number)


@router.post("/{number}/approve")
def approve_remedy_set(caller: Reviewer, number: int, asked: SetApproval) -> RemedySet:
    """Approve all the remedies that the set has kept."""
    with caller.write() as ctx:
        approve_set(ctx, number, asked.reason, release=asked.release, seen=asked.seen)
        return RemedySet.read(ctx, number)


@router.post("/{number}/reject")
def reject_remedy_set(caller: Reviewer, number: int, asked: SetRejection) -> RemedySet:
    """Reject all the remedies that the set has kept."""
    with caller.write() as ctx:
        reject_set(ctx, number, asked.reason, seen=asked.seen)
        return RemedySet.read(ctx, number)
