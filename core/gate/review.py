"""Decisions on proposals, with what they do to the draft. Several at once commit together or not at all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from core.base.errors import ForbiddenError, InvalidError
from core.base.workspace import Context
from core.gate.second_person import objection
from core.gate.tested import TrialEvidence, same_but_for_notes, standings
from core.monitoring.effects import confidence
from core.policies import draft, versions
from core.policies.joint_trials import ships_whole
from core.policies.taken_back import taken_back
from core.proposals import lifecycle, lineage
from core.proposals.model import Revision, Target
from core.proposals.skills import SERVED_KINDS
from core.proposals.store import get_proposal


@dataclass(frozen=True)
class Approval:
    revisions: list[Revision]
    # The version that was released for them, if one was.
    version: str | None


def approve(ctx: Context, targets: Sequence[Target], reason: str = "", *, release: bool = False) -> Approval:
    """Approve proposals, and put the experiences and skills into the draft.

    With `release`, these changes alone go live, and the rest of the draft waits. A passed trial is reason
    enough, if it was the revision's own or all its changes go together. Anything else takes a written
    reason, and stays marked as untested.
    """
    seen = [lifecycle.as_seen(ctx, target).current for target in targets]
    tried = standings(ctx, [revision.key for revision in seen])
    whole = _whole_trials(ctx, seen, tried.values(), with_draft=not release)
    revisions = [_approve(ctx, one, reason.strip(), tried.get(one.key), whole) for one in seen]
    served = [revision for revision in revisions if revision.kind in SERVED_KINDS]
    if release and revisions and not served:
        raise InvalidError("A patch is not released in a version. Approve it, then run `vetloop improve`.")
    for revision in served:
        _recheck_copies(ctx, revision)
    failed = {key for key, standing in tried.items() if standing.harmful or standing.setbacks}
    confidence.begin(ctx, served, failed)
    changes = draft.add_revisions(ctx, [revision.key for revision in served])
    version = draft.release(ctx, reason.strip() or "Passed its trial", only=changes) if release else None
    return Approval(revisions, version.label if version else None)


def reinstate(ctx: Context, target: Target, reason: str) -> Revision:
    """Reinstate a suspended proposal.

    The live version serves it again at once if it holds it. Otherwise it returns to the draft, unless it
    is rolling out or was rolled back.
    """
    revision = lifecycle.reinstate(ctx, target, reason)
    if revision.kind in SERVED_KINDS and revision.key not in taken_back(ctx).revisions:
        draft.add_revisions(ctx, [revision.key])
    return revision


def why_untested(ctx: Context, candidate: Revision, standing: TrialEvidence | None) -> str | None:
    """Why approving this candidate alone, into the draft, takes a reason. It completes a sentence."""
    return _shortfall(
        standing, _whole_trials(ctx, [candidate], [standing] if standing else [], with_draft=True)
    )


def _whole_trials(
    ctx: Context, approving: Sequence[Revision], tried: Iterable[TrialEvidence], *, with_draft: bool
) -> set[int]:
    """The joint trials whose changes would all be there, once these revisions are released."""
    if not (trials := {standing.trial for standing in tried if standing.tested_jointly}):
        return set()
    pending = draft.read(ctx)
    members = versions.served(ctx, versions.live_key(ctx))
    members += [swap.member for swap in pending.changes.swaps if with_draft]
    keys = {one.proposal_id: one.revision_key for one in members} | {one.id: one.key for one in approving}
    policy = pending.policy if with_draft else pending.live_policy
    return {trial for trial in trials if ships_whole(ctx, trial, policy, set(keys.values()))}


def _shortfall(standing: TrialEvidence | None, whole: set[int]) -> str | None:
    if standing is None:
        return "has not passed a trial"
    return None if standing.tested_jointly and standing.trial in whole else standing.shortfall


def _approve(
    ctx: Context, revision: Revision, reason: str, standing: TrialEvidence | None, whole: set[int]
) -> Revision:
    shortfall, joint_trial = _shortfall(standing, whole), None
    if standing and not shortfall:
        reason = reason or f"Passed trial {standing.trial}"
        joint_trial = None if standing.tested else standing.trial
    if revision.status == "candidate":  # The life cycle refuses any other, and says what to do instead.
        if not reason:
            raise InvalidError(
                f"“{revision.title}” {shortfall}. "
                "Give a reason to approve it anyway. It will stay marked as untested.",
                code="reason_required",
            )
        ctx.require("review")
        if why := objection(ctx, revision):
            raise ForbiddenError(why, code="person_required")
    return lifecycle.approve(ctx, revision.target, reason, tested=not shortfall, joint_trial=joint_trial)


def _recheck_copies(ctx: Context, edited: Revision) -> None:
    """Send for recheck the skills and merged rules that repeat an edited experience's earlier advice.

    A skill that has an experience's advice as a step would go on serving what the edit took back.
    """
    *_, before, after = [{}, *(one.content for one in get_proposal(ctx, edited.id).standing)]
    if "advice" in before and not same_but_for_notes(before, after):
        copies = [
            one
            for one in lineage.dependents(ctx, edited.id)
            if edited.id in one.content.get("replaces", ())
            or any(step["instruction"] == before["advice"] for step in one.content.get("steps", ()))
        ]
        lifecycle.send_for_recheck(ctx, copies, f"It repeats “{edited.title}” as it was before an edit.")
