"""The rule, which a project may turn on, that whoever wrote or restored a proposal does not approve it."""

from core.base.rights import KEY_PREFIX, OWN_NAME
from core.base.sections import Section
from core.base.workspace import Context
from core.proposals.experiences import Experience
from core.proposals.model import Proposal, Revision
from core.proposals.store import get_proposal
from core.team import keys


class Approvals(Section):
    section = "approvals"

    second_person: bool = False


def objection(ctx: Context, revision: Revision) -> str | None:
    """Why this actor may not approve the revision, if they may not."""
    if revision.kind != Experience.kind and ctx.rights.is_key:
        return f"A {revision.kind} always needs a person, and a key is not a person."
    if not Approvals.load(ctx).second_person:
        return None
    rule = "This project requires a second person to approve"
    if ctx.rights.is_key:
        return f"{rule}, and a key is not a person."
    proposal = get_proposal(ctx, revision.id)
    for did, one in (("wrote", proposal.original_of(revision)), ("restored", revision)):
        if _person_behind(ctx, _author(proposal, one)).casefold() == ctx.actor.casefold():
            return f"{rule}, and you {did} “{revision.title}”. Ask another reviewer."
    return None


def _author(proposal: Proposal, revision: Revision) -> str:
    """Who wrote the revision, looking past mining's merges.

    When mining merges into a candidate, it closes that one and adds a revision with the same advice.
    """
    for earlier in reversed(proposal.revisions[: revision.number - 1]):
        if revision.created_by != OWN_NAME or earlier.status != "rejected":
            break
        revision = earlier
    return revision.created_by


def _person_behind(ctx: Context, author: str) -> str:
    """The author, or the person who created it if the author is a key.

    Otherwise an admin could write with a key of their own making, and approve in person.
    """
    key = keys.find(ctx, author.removeprefix(KEY_PREFIX)) if author.startswith(KEY_PREFIX) else None
    return key.created_by if key else author
