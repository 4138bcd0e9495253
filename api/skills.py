"""/v1/skills: write, read, edit and decide."""

from api.proposals import Edited, RevisionBrief, RevisionInFull, Written, add_decisions
from api.routing import Reader, Reviewer, Router
from core.mining.skills import writing
from core.proposals import facts, lineage
from core.proposals.model import Status
from core.proposals.skill_library import all_skills
from core.proposals.skills import Skill
from core.proposals.store import get_proposal

router = Router(prefix="/skills", tags=["skills"])
add_decisions(router, Skill.kind)


class NewSkill(Written):
    """A skill to propose, with what it rests on. `verified` is worked out from the evidence, not taken."""

    content = Skill

    built_on: list[str] = []


class SkillEdit(Edited):
    """The fields of a skill that change. The others carry over."""

    content = Skill

    built_on: list[str] | None = None


class SkillRevision(RevisionInFull):
    """One revision of a skill."""

    content = Skill


class SkillWithRevisions(SkillRevision):
    """A skill's current revision, with all its revisions, oldest first."""

    revisions: list[SkillRevision]


@router.post("")
def propose_skill(caller: Reviewer, written: NewSkill) -> RevisionBrief:
    """Propose a skill."""
    with caller.write() as ctx:
        revision = writing.propose_skill(ctx, written.content_fields, written.evidence, written.built_on)
        facts.also_depend_on(ctx, revision, written.depends_on)
        return RevisionBrief.of(revision)


@router.get("")
def list_skills(caller: Reader, status: Status | None = None) -> list[SkillRevision]:
    """List the current revision of each skill."""
    with caller.read() as ctx:
        return SkillRevision.read(ctx, [one.current for one in all_skills(ctx, status)])


@router.get("/{skill_id}")
def get_skill(caller: Reader, skill_id: str) -> SkillWithRevisions:
    """Read a skill with all its revisions."""
    with caller.read() as ctx:
        proposal = get_proposal(ctx, skill_id, Skill.kind)
        return SkillWithRevisions(**SkillRevision.with_revisions(ctx, proposal))


@router.patch("/{skill_id}")
def edit_skill(caller: Reviewer, skill_id: str, edited: SkillEdit) -> RevisionBrief:
    """Edit it, which creates a candidate revision.

    The approved revision is served until its replacement is released. An earlier candidate is rejected.
    """
    with caller.write() as ctx:
        revision = writing.edit_skill(
            ctx, edited.on(skill_id), edited.content_fields, edited.evidence, edited.reason
        )
        if edited.depends_on is not None:
            facts.depend_on(ctx, skill_id, edited.depends_on)
        if edited.built_on is not None:
            lineage.build_on(ctx, skill_id, edited.built_on)
        return RevisionBrief.of(revision)
