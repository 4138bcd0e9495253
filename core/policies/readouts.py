"""The draft and released versions, as the command and the API give them."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from core.base.workspace import Context
from core.policies import versions
from core.policies.changes import Changes, Member
from core.policies.decisions import serving_stamp
from core.policies.draft import Draft
from core.policies.model import Policy
from core.policies.versions import Version


class Live(BaseModel):
    """The version that the agent now gets, if any."""

    live: str | None

    @classmethod
    def of(cls, version: Version | None) -> Self:
        return cls(live=version.label if version else None)


class MemberReadout(BaseModel):
    """A revision of an experience or skill, as a version holds it."""

    id: str
    kind: str
    revision: int
    status: str
    title: str
    untested: bool

    @classmethod
    def of(cls, member: Member) -> Self:
        facts = {name: getattr(member, name) for name in ("kind", "status", "title", "untested")}
        return cls(id=member.proposal_id, revision=member.number, **facts)


class ChangeReadout(BaseModel):
    """One change. Its sides are values of the prompt, tools or a setting, or else members or null."""

    id: str
    before: Any
    after: Any


class DraftReadout(Policy):
    """The policy that a release would make. Pass `stamp` back, to act only on what you have read."""

    live: str | None
    stamp: str
    changes: list[ChangeReadout]

    @classmethod
    def of(cls, draft: Draft) -> Self:
        live = draft.live.label if draft.live else None
        return cls(**dict(draft.policy), live=live, stamp=draft.stamp, changes=_listed(draft.changes))


class VersionReadout(Policy):
    """A released version, with its members and the changes that lead to it.

    Pass `stamp` to a rollback, so that it is refused if someone has changed what is served since.
    """

    label: str
    live: bool
    stamp: str
    released_at: datetime
    released_by: str
    reason: str
    members: list[MemberReadout]
    changes: list[ChangeReadout]

    @classmethod
    def read(cls, ctx: Context, label: str, against: str | None = None) -> Self:
        """A version, with the changes from `against`, or else from the version that it replaced."""
        version = versions.released(ctx, label)
        parent = versions.parent(ctx, version)
        return cls(
            **dict(version.policy),
            label=label,
            live=versions.live_key(ctx) == version.key,
            stamp=serving_stamp(ctx),
            released_at=version.released_at,
            released_by=version.released_by,
            reason=version.reason,
            members=[*map(MemberReadout.of, versions.members(ctx, version.key))],
            changes=_listed(versions.diff(ctx, against or (parent.label if parent else None), label)),
        )


def _listed(changes: Changes) -> list[ChangeReadout]:
    edits = [ChangeReadout(id=edit.id, before=edit.before, after=edit.after) for edit in changes.edits]
    return edits + [
        ChangeReadout(
            id=swap.id,
            before=swap.before and MemberReadout.of(swap.before),
            after=swap.after and MemberReadout.of(swap.after),
        )
        for swap in changes.swaps
    ]
