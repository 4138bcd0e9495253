"""What the routes of every kind of proposal share: bodies, decisions and replies."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, ClassVar, Self

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, GetJsonSchemaHandler

from api.routing import Reviewer
from core.base.workspace import Access, Context
from core.gate import review
from core.guidance.placement import placements
from core.proposals import lifecycle, lineage
from core.proposals.model import Content, Evidence, Proposal, Revision, Status, Target
from core.proposals.store import evidence_of, get_proposal


class WithContent(BaseModel, extra="allow"):
    """A body or reply that has the fields of `content` beside its own. The engine validates those."""

    content: ClassVar[type[Content]]
    # Whether any field of the content may be left out, or be null to go back to its default.
    partial: ClassVar[bool] = False

    @property
    def content_fields(self) -> dict[str, Any]:
        return self.model_extra or {}

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        own = handler.resolve_ref_schema(handler(core_schema))
        content = handler.resolve_ref_schema(handler(cls.content.__pydantic_core_schema__))
        fields = content["properties"]
        if cls.partial:
            # With a default, a generated client would send it, and so reset what the user left alone.
            bare = {name: {k: v for k, v in one.items() if k != "default"} for name, one in fields.items()}
            fields = {name: {"anyOf": [one, {"type": "null"}]} for name, one in bare.items()}
        else:
            own["required"] = [*own.get("required", ()), *content.get("required", ())]
        own |= {
            "properties": fields | own["properties"],
            "additionalProperties": handler.mode != "validation",
        }
        return own


class Written(WithContent):
    evidence: list[Evidence] = []
    depends_on: list[str] = []


class Decision(BaseModel, extra="forbid"):
    """A decision's reason. With `revision` or `status`, it is refused unless the proposal still has them."""

    reason: str = ""
    revision: int | None = None
    status: Status | None = None

    def on(self, proposal_id: str) -> Target:
        return Target(proposal_id, self.revision, self.status)


class Approval(Decision):
    """An approval. With `release`, this change alone goes live at once."""

    release: bool = False


class Edited(Decision, WithContent, extra="allow"):
    partial = True

    evidence: list[Evidence] | None = None
    depends_on: list[str] | None = None


class RevisionBrief(BaseModel):
    """A proposal's id, with the number and status of one revision."""

    id: str
    revision: int
    status: Status

    @classmethod
    def of(cls, revision: Revision, **more: Any) -> Self:
        return cls(id=revision.id, revision=revision.number, status=revision.status, **more)


class Approved(RevisionBrief):
    """An approved revision, and the version that was released for it, if one was."""

    version: str | None


class Retired(RevisionBrief):
    """A retired revision, and the ids of what was built on it and now waits for a recheck."""

    recheck: list[str]


class RevisionInFull(RevisionBrief, WithContent):
    created_at: datetime
    created_by: str
    decided_at: datetime | None
    decided_by: str | None
    untested: bool
    evidence: list[Evidence]
    served_revision: int | None

    @classmethod
    def read(cls, ctx: Context, revisions: Sequence[Revision]) -> list[Self]:
        evidence = evidence_of(ctx, [revision.key for revision in revisions])
        placed = placements(ctx, {revision.id for revision in revisions})
        facts = ("created_at", "created_by", "decided_at", "decided_by", "untested")
        return [
            cls.of(
                revision,
                **revision.content,
                **{name: getattr(revision, name) for name in facts},
                evidence=evidence[revision.key],
                served_revision=placed[revision.id].served,
            )
            for revision in revisions
        ]

    @classmethod
    def with_revisions(cls, ctx: Context, proposal: Proposal) -> dict[str, Any]:
        """The fields of a proposal's current revision, and all its `revisions`."""
        revisions = cls.read(ctx, proposal.revisions)
        return dict(revisions[proposal.current.number - 1], revisions=revisions)


def add_decisions(router: APIRouter, kind: str) -> None:
    """Give the router of one kind of proposal the six decisions of the life cycle."""

    def of_this_kind(request: Request, proposal_id: str) -> None:
        with request.state.caller.read() as ctx:
            get_proposal(ctx, proposal_id, kind)

    for decide in (approve, reject, retire, restore, suspend, reinstate):
        verb = decide.__name__
        router.add_api_route(
            f"/{{proposal_id}}/{verb}",
            decide,
            methods=["POST"],
            name=f"{verb}_{kind.replace(' ', '_')}",
            dependencies=[Depends(of_this_kind)],
        )


def approve(caller: Reviewer, proposal_id: str, asked: Approval) -> Approved:
    """Approve the candidate.

    Without a passed trial, this needs a reason, and the revision stays marked as untested. With `release`,
    this change alone is released. Send the `revision` and `status` that you saw, to get 409 if either has
    changed.
    """
    with caller.write() as ctx:
        approval = review.approve(ctx, [asked.on(proposal_id)], asked.reason, release=asked.release)
    return Approved.of(approval.revisions[0], version=approval.version)


def reject(caller: Reviewer, proposal_id: str, decision: Decision) -> RevisionBrief:
    """Reject the candidate."""
    return _decide(lifecycle.reject, caller, proposal_id, decision)


def retire(caller: Reviewer, proposal_id: str, decision: Decision) -> Retired:
    """Retire it from every version.

    This takes effect at once, and no rollback undoes it. Its older revisions are retired too, and a pending
    edit is rejected.
    """
    with caller.write() as ctx:
        retired = lifecycle.retire(ctx, decision.on(proposal_id), decision.reason)
        return Retired.of(retired, recheck=[one.id for one in lineage.dependents(ctx, proposal_id)])


def restore(caller: Reviewer, proposal_id: str, decision: Decision, edit: int | None = None) -> RevisionBrief:
    """Make a retired or rejected proposal a candidate again.

    To restore a rejected edit, pass its revision as `edit`.
    """
    return _decide(partial(lifecycle.restore, edit=edit), caller, proposal_id, decision)


def suspend(caller: Reviewer, proposal_id: str, decision: Decision) -> RevisionBrief:
    """Suspend it until it is rechecked."""
    return _decide(lifecycle.suspend, caller, proposal_id, decision)


def reinstate(caller: Reviewer, proposal_id: str, decision: Decision) -> RevisionBrief:
    """End its suspension.

    It is served at once if the live version holds it, and otherwise after the next release. A revision that
    was rolled back stays out of the draft.
    """
    return _decide(review.reinstate, caller, proposal_id, decision)


def _decide(
    act: Callable[[Context, Target, str], Revision], caller: Access, proposal_id: str, decision: Decision
) -> RevisionBrief:
    with caller.write() as ctx:
        return RevisionBrief.of(act(ctx, decision.on(proposal_id), decision.reason))
