"""Decisions on proposals, with what they do to the draft. Several at once commit together or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.base.errors import ForbiddenError, InvalidError
from core.base.workspace import Context
from core.gate.second_person import objection
from core.gate.tested import TrialEvidence, standings
from core.monitoring.effects import confidence
from core.policies import draft
from core.proposals import lifecycle, lineage
from core.proposals.model import Revision, Target
from core.proposals.skills import SERVED_KINDS
from core.proposals.store import get_proposal

# An edit of these alone changes neither what the agent is told, nor for whom.
_NOTES = {"examples", "issue", "layer", "recheck_when"}


@dataclass(frozen=True)
class Approval:
    revisions: list[Revision]
    # The version that was released for them, if one was.
    version: str | None


def approve(ctx: Context, targets: Sequence[Target], reason: str = "", *, release: bool = False) -> Approval:
    """Approve proposals, and put the experiences and skills into the draft.

    With `release`, these changes alone go live, and the rest of the draft waits. A passed trial is reason
    enough. Anything else takes a written one, and stays marked as untested.
    """
    seen = [lifecycle.as_seen(ctx, target).current for target in targets]
    tried = standings(ctx, [revision.key for revision in seen])
    revisions = [_approve(ctx, revision, reason.strip(), tried.get(revision.key)) for revision in seen]
    served = [revision for revision in revisions if revision.kind in SERVED_KINDS]
    if release and revisions and not served:
        raise InvalidError("A patch is not released in a version. Approve it, then run `vetloop improve`.")
    for revision in served:
        _recheck_copies(ctx, revision)
    confidence.begin(ctx, served, {key: standing.verdict for key, standing in tried.items()})
    changes = draft.add_revisions(ctx, [revision.key for revision in served])
    version = draft.release(ctx, reason.strip() or "Passed its trial", only=changes) if release else None
    return Approval(revisions, version.label if version else None)


def reinstate(ctx: Context, target: Target, reason: str) -> Revision:
    """Reinstate a suspended proposal.

    The live version serves it again at once if it holds it. Otherwise it returns to the draft.
    """
    revision = lifecycle.reinstate(ctx, target, reason)
    if revision.kind in SERVED_KINDS:
        draft.add_revisions(ctx, [revision.key])
    return revision


def _approve(ctx: Context, revision: Revision, reason: str, standing: TrialEvidence | None) -> Revision:
    tested = standing is not None and standing.tested
    if standing and tested:
        reason = reason or f"Passed trial {standing.trial}"
    if revision.status == "candidate":  # The life cycle refuses any other, and says what to do instead.
        if not reason:
            raise InvalidError(
                f"“{revision.title}” has not passed a trial. "
                "Give a reason to approve it all the same. It will stay marked as untested.",
                code="reason_required",
            )
        ctx.require("review")
        if why := objection(ctx, revision):
            raise ForbiddenError(why, code="person_required")
    return lifecycle.approve(ctx, revision.target, reason, tested=tested)


def _recheck_copies(ctx: Context, edited: Revision) -> None:
    """Send for recheck the skills that repeat an edited experience's earlier advice.

    A skill that has an experience's advice as a step would go on serving what the edit took back.
    """
    *_, before, after = [{}, *(one.content for one in get_proposal(ctx, edited.id).standing)]
    if "advice" in before and any(before[name] != after[name] for name in before.keys() - _NOTES):
        copies = [
            one
            for one in lineage.dependents(ctx, edited.id)
            if any(step["instruction"] == before["advice"] for step in one.content.get("steps", ()))
        ]
        lifecycle.send_for_recheck(ctx, copies, f"It repeats “{edited.title}” as it was before an edit.")
