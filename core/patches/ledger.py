"""What is known of patches without the repository: those refused, and how far the others have come."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlmodel import col, select

from core.base.workspace import Context
from core.proposals.model import Revision, Status
from core.proposals.patches import Patch, version_label
from core.proposals.store import fetch, load_revisions, select_revisions
from db.bulk import chunks
from db.tables.patches import PatchAttemptRow, PatchCommitRow
from db.tables.proposals import ProposalRow, RevisionRow

Stage = Literal[
    "to review", "to commit", "committed", "to revert", "revert prepared", "rejected", "withdrawn"
]

MOST_LISTED = 200


@dataclass(frozen=True)
class Tracked:
    revision: Revision
    commit: PatchCommitRow | None

    @property
    def patch(self) -> Patch:
        return Patch.model_validate(self.revision.content)

    @property
    def label(self) -> str:
        return version_label(self.revision)

    @property
    def stage(self) -> Stage:
        status = self.revision.status
        if self.commit and self.commit.revert_commit:
            return "revert prepared"
        if self.commit:
            return "to revert" if status == "retired" else "committed"
        stages: dict[Status, Stage] = {
            "candidate": "to review",
            "approved": "to commit",
            "rejected": "rejected",
        }
        return stages.get(status, "withdrawn")


def list_patches(ctx: Context, *, limit: int = MOST_LISTED) -> list[Tracked]:
    """The project's patches: those to review, then the most recently changed."""
    query = select_revisions(ctx).where(
        col(ProposalRow.kind) == Patch.kind, col(RevisionRow.number) == ProposalRow.current
    )
    order = col(RevisionRow.status) != "candidate", col(ProposalRow.change).desc()
    return track(ctx, fetch(ctx, query.order_by(*order).limit(limit)))


def at_stage(ctx: Context, *stages: Stage) -> list[Tracked]:
    """The patches at these stages, oldest first.

    Earlier revisions count too, since one that was committed may still need its revert.
    """
    query = select_revisions(ctx).where(
        col(ProposalRow.kind) == Patch.kind, col(RevisionRow.status) != "rejected"
    )
    return [
        one for one in track(ctx, fetch(ctx, query.order_by(col(RevisionRow.key)))) if one.stage in stages
    ]


def stage_now(ctx: Context, tracked: Tracked) -> Stage:
    """The patch's present stage, since someone may have decided on it after it was read."""
    return track(ctx, [*load_revisions(ctx, [tracked.revision.key]).values()])[0].stage


def track(ctx: Context, revisions: Sequence[Revision]) -> list[Tracked]:
    commits = {
        row.revision_key: PatchCommitRow.model_validate(row.model_dump())
        for keys in chunks(one.key for one in revisions)
        for row in ctx.session.exec(select(PatchCommitRow).where(col(PatchCommitRow.revision_key).in_(keys)))
    }
    return [Tracked(one, commits.get(one.key)) for one in revisions]


def refusals(ctx: Context, *, limit: int = MOST_LISTED) -> list[PatchAttemptRow]:
    """The refused attempts at a patch, newest first."""
    query = select(PatchAttemptRow).where(
        PatchAttemptRow.project_key == ctx.project_key, col(PatchAttemptRow.refusal).is_not(None)
    )
    return list(ctx.session.exec(query.order_by(col(PatchAttemptRow.key).desc()).limit(limit)))


def earlier_attempt(ctx: Context, fingerprint: str) -> PatchAttemptRow | None:
    query = select(PatchAttemptRow).where(
        PatchAttemptRow.project_key == ctx.project_key, PatchAttemptRow.fingerprint == fingerprint
    )
    return ctx.session.exec(query.order_by(col(PatchAttemptRow.key)).limit(1)).first()
