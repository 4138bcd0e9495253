"""Merging a near duplicate: the more specific text, and all the evidence."""

from collections.abc import Sequence

from core.base.workspace import Context
from core.mining.library.rank import specificity
from core.proposals import lifecycle
from core.proposals.experiences import MOST_EXAMPLES, Experience
from core.proposals.model import Evidence, Revision, Target
from core.proposals.store import evidence_of, get_proposal

_TEXT = {"advice", "trigger_condition", "layer"}
# A new revision needs a new trial, which a word more or less is not worth.
_CLEARLY_MORE = 0.03


def merge_into(
    ctx: Context,
    proposal_id: str,
    other: Experience,
    evidence: Sequence[Evidence],
    reason: str,
    *,
    widen: bool = False,
) -> Revision:
    """Merge a near duplicate and its evidence into an experience.

    Its scope stays, unless a person has it `widen` to be served wherever the other was. Any change is a
    candidate, so what is served stays too.
    """
    proposal = get_proposal(ctx, proposal_id)
    current = proposal.current
    own = Experience.model_validate(current.content)
    merged = combined(_covering(own, other) if widen else own, other)
    if merged.model_dump(mode="json") in [revision.content for revision in proposal.revisions]:
        return add_evidence(ctx, current, evidence)
    return lifecycle.edit(ctx, Target(proposal_id), merged, joined_evidence(ctx, current, evidence), reason)


def combined(own: Experience, other: Experience) -> Experience:
    gain = specificity(other.advice, other.trigger_condition) - specificity(own.advice, own.trigger_condition)
    changes = other.model_dump(include=_TEXT) if gain > _CLEARLY_MORE else {}
    examples = tuple(dict.fromkeys([*own.examples, *other.examples]))[:MOST_EXAMPLES]
    notes = {name: getattr(own, name) or getattr(other, name) for name in ("limits", "recheck_when")}
    return own.model_copy(update=changes | notes | {"examples": examples})


def _covering(own: Experience, other: Experience) -> Experience:
    keywords = tuple(dict.fromkeys(own.keywords + other.keywords)) if own.keywords and other.keywords else ()
    expires = max(own.expires, other.expires) if own.expires and other.expires else None
    wider = {"mandatory": own.mandatory or other.mandatory, "keywords": keywords, "expires": expires}
    return Experience.parse(own.model_dump() | wider)


def add_evidence(ctx: Context, revision: Revision, evidence: Sequence[Evidence]) -> Revision:
    """Add evidence to a revision, as much as it may link."""
    return lifecycle.add_evidence(ctx, revision, joined_evidence(ctx, revision, evidence))


def joined_evidence(ctx: Context, revision: Revision, evidence: Sequence[Evidence]) -> list[Evidence]:
    linked = evidence_of(ctx, [revision.key])[revision.key]
    return list(dict.fromkeys([*linked, *evidence]))[: lifecycle.MOST_EVIDENCE]
