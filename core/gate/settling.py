"""Settling a pair of experiences that contradict or repeat each other."""

from typing import Literal

from core.base.errors import ConflictError, InvalidError
from core.base.workspace import Context
from core.guidance.placement import placements
from core.mining.library.language import opposed, swaps_a_value, swaps_an_opposite
from core.mining.library.likeness import same_scope, scopes_meet
from core.mining.library.merging import merge_into
from core.mining.library.pairs import ExperiencePair, close_pair
from core.proposals import facts, lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Revision, Target
from core.proposals.store import evidence_of

Keep = Literal["first", "second", "both", "merged"]
_DONE: dict[Keep, str] = {
    "first": "kept the first",
    "second": "kept the second",
    "both": "kept both",
    "merged": "merged them",
}


def settle(ctx: Context, key: int, keep: Keep, reason: str, *, seen: str | None = None) -> None:
    """Settle a pair by keeping one or both, or by merging them. `seen` is its stamp as the person saw it.

    The one not kept is rejected if it is a candidate, and retired if it was approved.
    """
    pair = close_pair(ctx, key, _DONE[keep], reason, seen)
    if keep == "both":
        return
    if keep == "merged" and pair.kind != "duplicate":
        raise InvalidError("Advice that conflicts cannot be merged. Keep one, or edit them.")
    kept, other = _kept_and_other(ctx, pair, keep)
    leaving = leaving_with(pair, other)
    if seen is None and pair.found_at and leaving.decided_at and leaving.decided_at > pair.found_at:
        raise ConflictError(
            f"{leaving.decided_by} has decided on “{leaving.title}” since this pair was found, and "
            "this would retire it. Read the pair again, and send its stamp as `seen`.",
            code="stale",
        )
    if keep == "merged":
        _merge(ctx, kept, other)
        reason = f"Merged into {kept.id}"
    end = lifecycle.reject if leaving.status == "candidate" else lifecycle.retire
    end(ctx, Target(other.id), reason)


def leaving_with(pair: ExperiencePair, side: Revision) -> Revision:
    """The revision that ends if this side is given up.

    A waiting edit takes the approved revision with it, unless it is the edit that made the pair.
    """
    proposal, rival = (
        (pair.proposals[0], pair.second) if side is pair.first else (pair.proposals[1], pair.first)
    )
    if not proposal.standing:
        return side
    approved = proposal.standing[-1]
    own, theirs = Experience.model_validate(approved.content), Experience.model_validate(rival.content)
    same_advice = own.advice == side.content["advice"]
    if pair.kind == "duplicate":
        paired = same_scope(own, theirs) and same_advice
    else:
        conflict = any(
            test(own.advice, theirs.advice) for test in (opposed, swaps_a_value, swaps_an_opposite)
        )
        paired = scopes_meet(own, theirs) and (conflict or same_advice)
    return approved if paired else side


def _kept_and_other(ctx: Context, pair: ExperiencePair, keep: Keep) -> list[Revision]:
    sides = [pair.first, pair.second]
    if keep != "merged":
        return sides if keep == "first" else sides[::-1]
    placed = placements(ctx, [side.id for side in sides])

    def claim(side: Revision) -> tuple[bool, ...]:
        """A merge must take no approved rule from the agent, and as little else as it can."""
        leaving = leaving_with(pair, side)
        approved, mandatory = leaving.status == "approved", leaving.content["mandatory"]
        return approved and mandatory, approved and bool(placed[side.id].served), approved, mandatory

    return sorted(sides, key=claim, reverse=True)


def _merge(ctx: Context, kept: Revision, other: Revision) -> None:
    evidence = evidence_of(ctx, [other.key])[other.key]
    twin = Experience.parse(other.content)
    merge_into(ctx, kept.id, twin, evidence, f"Merged with {other.id}", widen=True)
    facts.also_depend_on(ctx, kept, [fact.name for fact in facts.facts_of(ctx, [other])])
