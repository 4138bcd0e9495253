"""/v1/experiences: write, read, edit and decide."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from api.requests import Body, Caller, parsed
from core.base.workspace import Access, Context
from core.guidance.placement import placements
from core.proposals import lifecycle
from core.proposals.experiences import Experience
from core.proposals.library import LibraryFilter, find_experiences
from core.proposals.model import Evidence, Revision, Status, Target
from core.proposals.store import evidence_of, get_proposal
from core.workflows import review

router = APIRouter(prefix="/experiences")

Reply = dict[str, Any]


class Written(BaseModel, extra="allow"):
    """The other keys are the experience's fields."""

    evidence: list[Evidence] = []


class Decision(BaseModel, extra="forbid"):
    """With `revision` or `status`, it is refused unless the experience still has them."""

    reason: str = ""
    revision: int | None = None
    status: Status | None = None

    def on(self, experience_id: str) -> Target:
        return Target(experience_id, self.revision, self.status)


class Approval(Decision):
    release: bool = False


class Edited(Decision, extra="allow"):
    evidence: list[Evidence] | None = None


@router.post("")
def post_experience(caller: Caller, body: Body) -> Reply:
    written = parsed(body, Written)
    experience = Experience.parse(written.model_extra or {})
    with caller.write() as ctx:
        return _brief(lifecycle.propose(ctx, experience, written.evidence))


@router.get("")
def list_experiences(
    caller: Caller,
    status: Status | None = None,
    q: str = "",
    tenant: str | None = None,
    task_type: str | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Reply]:
    with caller.read() as ctx:
        found = find_experiences(ctx, LibraryFilter(status, q, tenant, task_type), limit=limit, offset=offset)
        return _in_full(ctx, found)


@router.get("/{experience_id}")
def get_experience(caller: Caller, experience_id: str) -> Reply:
    with caller.read() as ctx:
        proposal = get_proposal(ctx, experience_id)
        revisions = _in_full(ctx, proposal.revisions)
    return revisions[proposal.current.number - 1] | {"revisions": revisions}


@router.patch("/{experience_id}")
def edit_experience(caller: Caller, experience_id: str, body: Body) -> Reply:
    edited = parsed(body, Edited)
    with caller.write() as ctx:
        current = get_proposal(ctx, experience_id).current
        experience = Experience.parse(current.content | (edited.model_extra or {}))
        return _brief(
            lifecycle.edit(ctx, edited.on(experience_id), experience, edited.evidence, edited.reason)
        )


@router.post("/{experience_id}/approve")
def approve(caller: Caller, experience_id: str, body: Body) -> Reply:
    asked = parsed(body or b"{}", Approval)
    with caller.write() as ctx:
        approval = review.approve(ctx, [asked.on(experience_id)], asked.reason, release=asked.release)
    return _brief(approval.revisions[0]) | {"version": approval.version}


@router.post("/{experience_id}/reject")
def reject(caller: Caller, experience_id: str, body: Body) -> Reply:
    return _decide(lifecycle.reject, caller, experience_id, body)


@router.post("/{experience_id}/retire")
def retire(caller: Caller, experience_id: str, body: Body) -> Reply:
    return _decide(lifecycle.retire, caller, experience_id, body)


@router.post("/{experience_id}/restore")
def restore(caller: Caller, experience_id: str, body: Body) -> Reply:
    return _decide(lifecycle.restore, caller, experience_id, body)


@router.post("/{experience_id}/suspend")
def suspend(caller: Caller, experience_id: str, body: Body) -> Reply:
    return _decide(lifecycle.suspend, caller, experience_id, body)


@router.post("/{experience_id}/reinstate")
def reinstate(caller: Caller, experience_id: str, body: Body) -> Reply:
    return _decide(review.reinstate, caller, experience_id, body)


def _decide(
    act: Callable[[Context, Target, str], Revision], caller: Access, experience_id: str, body: bytes
) -> Reply:
    decision = parsed(body or b"{}", Decision)
    with caller.write() as ctx:
        return _brief(act(ctx, decision.on(experience_id), decision.reason))


def _brief(revision: Revision) -> Reply:
    return {"id": revision.id, "revision": revision.number, "status": revision.status}


def _in_full(ctx: Context, revisions: Sequence[Revision]) -> list[Reply]:
    evidence = evidence_of(ctx, [revision.key for revision in revisions])
    placed = placements(ctx, {revision.id for revision in revisions})
    return [
        _brief(revision)
        | revision.content
        | {name: getattr(revision, name) for name in ("created_at", "created_by", "decided_at", "decided_by")}
        | {"evidence": evidence[revision.key], "served_revision": placed[revision.id].served}
        for revision in revisions
    ]
