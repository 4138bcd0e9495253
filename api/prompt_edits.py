"""/v1/prompt-edits: write, read, edit and decide."""

from api.paging import Limit, Offset
from api.proposals import Edited, RevisionBrief, RevisionInFull, Written, add_decisions
from api.routing import Reader, Reviewer, Router
from core.base.paging import DEFAULT_PAGE
from core.gate.prompt_edits import propose_edit, revise_edit
from core.proposals import facts
from core.proposals.library import LibraryFilter, find_experiences
from core.proposals.model import Status
from core.proposals.prompt_edits import PromptEdit
from core.proposals.store import get_proposal

router = Router(prefix="/prompt-edits", tags=["experiences"])
add_decisions(router, PromptEdit.kind)


class NewPromptEdit(Written):
    """A prompt edit to propose, with its evidence and the outside facts that it depends on."""

    content = PromptEdit


class PromptEditChange(Edited):
    """The fields of a prompt edit that change. The others carry over."""

    content = PromptEdit


class PromptEditRevision(RevisionInFull):
    """One revision of a prompt edit."""

    content = PromptEdit


class PromptEditWithRevisions(PromptEditRevision):
    """A prompt edit's current revision, with all its revisions, oldest first."""

    revisions: list[PromptEditRevision]


@router.post("")
def propose_prompt_edit(caller: Reviewer, written: NewPromptEdit) -> RevisionBrief:
    """Propose an edit of the live prompt.

    The passage `old` must occur in it exactly once.
    """
    edit = PromptEdit.parse(written.content_fields)
    with caller.write() as ctx:
        revision = propose_edit(ctx, edit, written.evidence)
        facts.also_depend_on(ctx, revision, written.depends_on)
        return RevisionBrief.of(revision)


@router.get("")
def list_prompt_edits(
    caller: Reader, status: Status | None = None, limit: Limit = DEFAULT_PAGE, offset: Offset = 0
) -> list[PromptEditRevision]:
    """List the current revision of each prompt edit."""
    with caller.read() as ctx:
        wanted = LibraryFilter(status, kinds=(PromptEdit.kind,))
        return PromptEditRevision.read(ctx, find_experiences(ctx, wanted, limit=limit, offset=offset))


@router.get("/{edit_id}")
def get_prompt_edit(caller: Reader, edit_id: str) -> PromptEditWithRevisions:
    """Read a prompt edit with all its revisions."""
    with caller.read() as ctx:
        proposal = get_proposal(ctx, edit_id, PromptEdit.kind)
        return PromptEditWithRevisions(**PromptEditRevision.with_revisions(ctx, proposal))


@router.patch("/{edit_id}")
def change_prompt_edit(caller: Reviewer, edit_id: str, edited: PromptEditChange) -> RevisionBrief:
    """Edit it, which creates a candidate revision.

    The approved revision is served until its replacement is released. An earlier candidate is rejected.
    """
    with caller.write() as ctx:
        edit = PromptEdit.parse(
            get_proposal(ctx, edit_id, PromptEdit.kind).current.content | edited.content_fields
        )
        if edited.depends_on is not None:
            facts.depend_on(ctx, edit_id, edited.depends_on)
        return RevisionBrief.of(revise_edit(ctx, edited.on(edit_id), edit, edited.evidence, edited.reason))
