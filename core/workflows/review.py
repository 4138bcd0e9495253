"""Decisions on proposals, with what they do to the draft. Several at once commit together or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.base.workspace import Context
from core.policies import draft
from core.proposals import lifecycle
from core.proposals.model import Revision, Target


@dataclass(frozen=True)
class Approval:
    revisions: list[Revision]
    # The version that was released for them, if one was.
    version: str | None


def approve(ctx: Context, targets: Sequence[Target], reason: str, *, release: bool = False) -> Approval:
    """Into the draft. With `release`, these changes alone go live, and the rest of the draft waits."""
    revisions = [lifecycle.approve(ctx, target, reason) for target in targets]
    changes = draft.add_revisions(ctx, [revision.key for revision in revisions])
    return Approval(revisions, draft.release(ctx, reason, only=changes).label if release else None)


def reinstate(ctx: Context, target: Target, reason: str) -> Revision:
    """The live version serves it again at once if it holds it. Otherwise it returns to the draft."""
    revision = lifecycle.reinstate(ctx, target, reason)
    draft.add_revisions(ctx, [revision.key])
    return revision
