"""The falls in scores that need a person."""

from pydantic import BaseModel

from api.routing import Reader, Reviewer, Router
from core.policies.falls import store
from core.policies.falls.store import FallReadout

router = Router(tags=["falls"])


class FallDismissal(BaseModel, extra="forbid"):
    """Why the fall needs nothing done. It is kept in the history."""

    reason: str


@router.get("/falls")
def list_falls(caller: Reader) -> list[FallReadout]:
    """List the falls in scores that have not been undone, have not recovered and were not dismissed."""
    with caller.read() as ctx:
        return [*map(FallReadout.of, store.open_falls(ctx))]


@router.post("/falls/{fall_id}/dismiss")
def dismiss_fall(caller: Reviewer, fall_id: int, wanted: FallDismissal) -> FallReadout:
    """Take a fall off the list, with a reason. A further fall is still raised."""
    with caller.write() as ctx:
        return FallReadout.of(store.dismiss(ctx, fall_id, wanted.reason))
