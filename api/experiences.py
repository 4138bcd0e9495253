"""/v1/experiences: write, read, edit and decide."""

from api.paging import Limit, Offset
from api.proposals import Edited, RevisionBrief, RevisionInFull, Written, add_decisions
from api.routing import Reader, Reviewer, Router
from core.base.paging import DEFAULT_PAGE
from core.proposals import facts, lifecycle
from core.proposals.experiences import Experience
from core.proposals.library import LibraryFilter, find_experiences
from core.proposals.model import Status
from core.proposals.store import get_proposal

router = Router(prefix="/experiences", tags=["experiences"])
add_decisions(router, Experience.kind)


class NewExperience(Written):
    """An experience to propose, with its evidence and the outside facts that it depends on."""

    content = Experience


class ExperienceEdit(Edited):
    """The fields of an experience that change. The others carry over."""

    content = Experience


class ExperienceRevision(RevisionInFull):
    """One revision of an experience."""

    content = Experience


class ExperienceWithRevisions(ExperienceRevision):
    """An experience's current revision, with all its revisions, oldest first."""

    revisions: list[ExperienceRevision]


@router.post("")
def propose_experience(caller: Reviewer, written: NewExperience) -> RevisionBrief:
    """Propose an experience.

    The content determines the id. Sending the same text again returns the first with its current status, and
    adds any new evidence. One that was retired or rejected stays so until it is restored.
    """
    experience = Experience.parse(written.content_fields)
    with caller.write() as ctx:
        revision = lifecycle.propose(ctx, experience, written.evidence)
        facts.also_depend_on(ctx, revision, written.depends_on)
        return RevisionBrief.of(revision)


@router.get("")
def list_experiences(
    caller: Reader,
    status: Status | None = None,
    q: str = "",
    tenant: str | None = None,
    task_type: str | None = None,
    limit: Limit = DEFAULT_PAGE,
    offset: Offset = 0,
) -> list[ExperienceRevision]:
    """List the current revision of each experience."""
    with caller.read() as ctx:
        found = find_experiences(ctx, LibraryFilter(status, q, tenant, task_type), limit=limit, offset=offset)
        return ExperienceRevision.read(ctx, found)


@router.get("/{experience_id}")
def get_experience(caller: Reader, experience_id: str) -> ExperienceWithRevisions:
    """Read an experience with all its revisions."""
    with caller.read() as ctx:
        proposal = get_proposal(ctx, experience_id, Experience.kind)
        return ExperienceWithRevisions(**ExperienceRevision.with_revisions(ctx, proposal))


@router.patch("/{experience_id}")
def edit_experience(caller: Reviewer, experience_id: str, edited: ExperienceEdit) -> RevisionBrief:
    """Edit it, which creates a candidate revision.

    The approved revision is served until its replacement is released. An earlier candidate is rejected.
    """
    with caller.write() as ctx:
        current = get_proposal(ctx, experience_id, Experience.kind).current
        experience = Experience.parse(current.content | edited.content_fields)
        if edited.depends_on is not None:
            facts.depend_on(ctx, experience_id, edited.depends_on)
        return RevisionBrief.of(
            lifecycle.edit(ctx, edited.on(experience_id), experience, edited.evidence, edited.reason)
        )
