"""Approving low-risk experiences without a person, where a project allows it. A person still releases."""

from dataclasses import replace
from datetime import datetime

from sqlmodel import col, select

from core.base.rights import EVERYTHING, OWN_NAME
from core.base.sections import Section
from core.base.workspace import Context
from core.gate import review
from core.gate.flags import flags_of
from core.gate.second_person import Approvals
from core.gate.tested import TrialEvidence, standing_of
from core.guidance.matching import SCOPE
from core.mining.library.pairs import open_pairs
from core.proposals import lineage
from core.proposals.experiences import Experience
from core.proposals.model import Proposal, Revision
from core.proposals.store import evidence_of, fetch, get_proposal, select_revisions
from core.runs.bodies import find_rows
from db.tables.proposals import RevisionRow
from db.tables.trials import TrialRevisionRow


class Gate(Section):
    section = "gate"

    auto_approve: bool = False


def approve_low_risk(ctx: Context, _at: datetime | None = None) -> list[Revision]:
    """Approve the candidates that need no person, if the project allows it.

    It runs when a trial concludes, and now and then for those that passed before the setting was turned on.
    """
    if not Gate.load(ctx).auto_approve:
        return []
    # By the admin's setting, and not by the rights of the key that sent the trial's last run.
    ctx = replace(ctx, access=ctx.workspace.access(ctx.access.project, OWN_NAME), rights=EVERYTHING)
    tried = select(TrialRevisionRow).where(TrialRevisionRow.revision_key == RevisionRow.key)
    waiting = select_revisions(ctx).where(col(RevisionRow.status) == "candidate", tried.exists())
    approved = []
    for revision in fetch(ctx, waiting.order_by(col(RevisionRow.key))):
        if not why_a_person(ctx, get_proposal(ctx, revision.id)):
            reason = (
                "Approved automatically: it is low in risk, and its trial showed a gain and broke no case."
            )
            approved += review.approve(ctx, [revision.target], reason).revisions
    return approved


def why_a_person(ctx: Context, proposal: Proposal) -> str | None:
    """The first thing that bars its candidate from automatic approval."""
    candidate = proposal.current
    if candidate.kind != Experience.kind:
        return f"A {candidate.kind} always needs a person."
    if Approvals.load(ctx).second_person:
        return "This project requires a second person."
    return _unproven(standing_of(ctx, candidate.key)) or _risk(ctx, proposal)


def _unproven(standing: TrialEvidence | None) -> str | None:
    if standing is None:
        return "It has not passed a trial."
    if standing.shortfall:
        return f"It {standing.shortfall}."
    if standing.dear:
        return "Its runs may cost more than the limit allows."
    if standing.broke:
        return "Its trial broke a case that passed before."
    return None if standing.plain else "Its trial changed more than this experience."


def _risk(ctx: Context, proposal: Proposal) -> str | None:
    candidate = proposal.current
    experience = Experience.model_validate(candidate.content)
    earlier = [Experience.model_validate(one.content) for one in proposal.revisions[: candidate.number - 1]]
    if any(one.mandatory for one in [experience, *earlier]):
        return "It is mandatory, or was."
    if proposal.having("rejected", "retired", "suspended"):
        return "An earlier revision of it was rejected, retired or suspended."
    if any(_widens(one, experience) for one in earlier) or _beyond_evidence(ctx, candidate, experience):
        return "It widens a scope."
    if flags := flags_of(ctx, candidate):
        return f"It is flagged: {flags[0].title.lower()}."
    if lineage.doubts(ctx, proposal):
        return "Something that it depends on has changed."
    return "It contradicts or repeats another experience." if open_pairs(ctx, candidate.id) else None


def _widens(before: Experience, after: Experience) -> bool:
    """Whether it now passes the filters for any task that it did not pass them for."""
    moved = any(getattr(before, name) not in (None, getattr(after, name)) for name in SCOPE)
    fewer_features = not before.features.items() <= after.features.items()
    more_keywords = before.keywords and not (after.keywords and set(after.keywords) <= set(before.keywords))
    return moved or fewer_features or bool(more_keywords)


def _beyond_evidence(ctx: Context, revision: Revision, experience: Experience) -> bool:
    """Whether it cites a run of a tenant that it is not limited to.

    What was learnt from one tenant's runs reaches another only through a person.
    """
    runs = find_rows(ctx, (one.run_id for one in evidence_of(ctx, [revision.key])[revision.key]))
    return any(run.tenant not in (None, experience.tenant) for run in runs.values())
