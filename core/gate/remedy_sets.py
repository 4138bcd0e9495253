"""One decision on all the remedies that a set has kept."""

from core.base.errors import ConflictError
from core.base.workspace import Context
from core.gate import review
from core.gate.review import Approval
from core.mining.sets.readouts import RemedySet
from core.proposals import lifecycle
from core.proposals.model import Target


def approve_set(
    ctx: Context, key: int, reason: str = "", *, release: bool = False, seen: str | None = None
) -> Approval:
    """Approve them together. Unless the set was confirmed, that takes a reason, as for anything untested."""
    return review.approve(ctx, _undecided(ctx, key, seen), reason, release=release)


def reject_set(ctx: Context, key: int, reason: str = "", *, seen: str | None = None) -> None:
    for target in _undecided(ctx, key, seen):
        lifecycle.reject(ctx, target, reason)


def _undecided(ctx: Context, key: int, seen: str | None) -> list[Target]:
    found = RemedySet.read(ctx, key)
    if seen not in (None, found.stamp):
        raise ConflictError("The set has changed since you looked. Read it again.", code="stale")
    if found.stage != "done":
        raise ConflictError(f"Remedy set {key} has not been tried to its end.")
    if not found.undecided:
        raise ConflictError(f"Remedy set {key} has no remedy left to decide on.")
    return [one.target for one in found.undecided]
