"""Settling a pair of experiences that contradict or repeat each other."""

from typing import Literal

from core.base.errors import InvalidError
from core.base.workspace import Context
from core.mining.library.merging import merge_into
from core.mining.library.pairs import close_pair
from core.proposals import facts, lifecycle
from core.proposals.experiences import Experience
from core.proposals.model import Revision
from core.proposals.store import evidence_of

Keep = Literal["first", "second", "both", "merged"]
_DONE: dict[Keep, str] = {
    "first": "kept the first",
    "second": "kept the second",
    "both": "kept both",
    "merged": "merged them",
}


def settle(ctx: Context, key: int, keep: Keep, reason: str) -> None:
    """Settle a pair by keeping one or both, or by merging them.

    The one not kept is rejected if it is a candidate, and retired if it was approved.
    """
    pair = close_pair(ctx, key, _DONE[keep], reason)
    if keep == "merged":
        if pair.kind != "duplicate":
            raise InvalidError("Advice that conflicts cannot be merged. Keep one, or edit them.")
        kept, other = sorted([pair.first, pair.second], key=lambda one: one.status != "approved")
        evidence = evidence_of(ctx, [other.key])[other.key]
        merge_into(ctx, kept.id, Experience.parse(other.content), evidence, f"Merged with {other.id}")
        facts.also_depend_on(ctx, kept, [fact.name for fact in facts.facts_of(ctx, [other])])
        _give_up(ctx, other, f"Merged into {kept.id}")
    elif keep != "both":
        _give_up(ctx, pair.second if keep == "first" else pair.first, reason)


def _give_up(ctx: Context, revision: Revision, reason: str) -> None:
    end = lifecycle.reject if revision.status == "candidate" else lifecycle.retire
    end(ctx, revision.target, reason)
