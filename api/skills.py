"""/v1/skills: write, read, edit and decide."""

from fastapi import APIRouter

from api.proposals import Edited, Reply, Written, add_decisions, brief, in_full, with_revisions
from api.requests import Body, Caller, parsed
from core.mining.skills.writing import edit_skill, propose_skill
from core.proposals import facts, lineage
from core.proposals.model import Status
from core.proposals.skill_library import all_skills
from core.proposals.skills import Skill
from core.proposals.store import get_proposal

router = APIRouter(prefix="/skills")
add_decisions(router, Skill.kind)


class WrittenSkill(Written):
    built_on: list[str] = []


class EditedSkill(Edited):
    built_on: list[str] | None = None


@router.post("")
def post_skill(caller: Caller, body: Body) -> Reply:
    written = parsed(body, WrittenSkill)
    with caller.write() as ctx:
        revision = propose_skill(ctx, written.model_extra or {}, written.evidence, written.built_on)
        facts.also_depend_on(ctx, revision, written.depends_on)
        return brief(revision)


@router.get("")
def list_skills(caller: Caller, status: Status | None = None) -> list[Reply]:
    with caller.read() as ctx:
        return in_full(ctx, [one.current for one in all_skills(ctx, status)])


@router.get("/{skill_id}")
def read_skill(caller: Caller, skill_id: str) -> Reply:
    with caller.read() as ctx:
        return with_revisions(ctx, get_proposal(ctx, skill_id, Skill.kind))


@router.patch("/{skill_id}")
def patch_skill(caller: Caller, skill_id: str, body: Body) -> Reply:
    edited = parsed(body, EditedSkill)
    with caller.write() as ctx:
        revision = edit_skill(
            ctx, edited.on(skill_id), edited.model_extra or {}, edited.evidence, edited.reason
        )
        if edited.depends_on is not None:
            facts.depend_on(ctx, skill_id, edited.depends_on)
        if edited.built_on is not None:
            lineage.build_on(ctx, skill_id, edited.built_on)
        return brief(revision)
