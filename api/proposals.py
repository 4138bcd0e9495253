"""What the routes of experiences, skills and patches share: bodies, decisions and replies."""

from collections.abc import Callable, Sequence
from typing import Any

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from api.requests import Body, Caller, parsed
from core.base.workspace import Access, Context
from core.gate import review
from core.guidance.placement import placements
from core.proposals import lifecycle, lineage
from core.proposals.model import Evidence, Proposal, Revision, Status, Target
from core.proposals.store import evidence_of, get_proposal

Reply = dict[str, Any]


class Written(BaseModel, extra="allow"):
    """The other keys are the content's fields."""

    evidence: list[Evidence] = []
    depends_on: list[str] = []


class Decision(BaseModel, extra="forbid"):
    """With `revision` or `status`, it is refused unless the proposal still has them."""

    reason: str = ""
    revision: int | None = None
    status: Status | None = None

    def on(self, proposal_id: str) -> Target:
        return Target(proposal_id, self.revision, self.status)


class Approval(Decision):
    release: bool = False


class Edited(Decision, extra="allow"):
    evidence: list[Evidence] | None = None
    depends_on: list[str] | None = None


def add_decisions(router: APIRouter, kind: str) -> None:
    def of_this_kind(caller: Caller, proposal_id: str) -> None:
        with caller.read() as ctx:
            get_proposal(ctx, proposal_id, kind)

    for decide in (approve, reject, retire, restore, suspend, reinstate):
        path = f"/{{proposal_id}}/{decide.__name__}"
        router.add_api_route(path, decide, methods=["POST"], dependencies=[Depends(of_this_kind)])


def approve(caller: Caller, proposal_id: str, body: Body) -> Reply:
    asked = parsed(body, Approval)
    with caller.write() as ctx:
        approval = review.approve(ctx, [asked.on(proposal_id)], asked.reason, release=asked.release)
    return brief(approval.revisions[0]) | {"version": approval.version}


def reject(caller: Caller, proposal_id: str, body: Body) -> Reply:
    return _decide(lifecycle.reject, caller, proposal_id, body)


def retire(caller: Caller, proposal_id: str, body: Body) -> Reply:
    decision = parsed(body, Decision)
    with caller.write() as ctx:
        retired = lifecycle.retire(ctx, decision.on(proposal_id), decision.reason)
        return brief(retired) | {"recheck": [one.id for one in lineage.dependents(ctx, proposal_id)]}


def restore(caller: Caller, proposal_id: str, body: Body) -> Reply:
    return _decide(lifecycle.restore, caller, proposal_id, body)


def suspend(caller: Caller, proposal_id: str, body: Body) -> Reply:
    return _decide(lifecycle.suspend, caller, proposal_id, body)


def reinstate(caller: Caller, proposal_id: str, body: Body) -> Reply:
    return _decide(review.reinstate, caller, proposal_id, body)


def _decide(
    act: Callable[[Context, Target, str], Revision], caller: Access, proposal_id: str, body: bytes
) -> Reply:
    decision = parsed(body, Decision)
    with caller.write() as ctx:
        return brief(act(ctx, decision.on(proposal_id), decision.reason))


def brief(revision: Revision) -> Reply:
    return {"id": revision.id, "revision": revision.number, "status": revision.status}


def with_revisions(ctx: Context, proposal: Proposal) -> Reply:
    revisions = in_full(ctx, proposal.revisions)
    return revisions[proposal.current.number - 1] | {"revisions": revisions}


def in_full(ctx: Context, revisions: Sequence[Revision]) -> list[Reply]:
    evidence = evidence_of(ctx, [revision.key for revision in revisions])
    placed = placements(ctx, {revision.id for revision in revisions})
    return [
        brief(revision)
        | revision.content
        | {
            name: getattr(revision, name)
            for name in ("created_at", "created_by", "decided_at", "decided_by", "untested")
        }
        | {"evidence": evidence[revision.key], "served_revision": placed[revision.id].served}
        for revision in revisions
    ]
