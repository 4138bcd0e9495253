"""Patches as the command and the API list them."""

from dataclasses import dataclass

from core.base.workspace import Context
from core.patches.ledger import Stage, Tracked, list_patches
from core.proposals.model import Status


@dataclass(frozen=True)
class PatchReadout:
    id: str
    revision: int
    status: Status
    stage: Stage
    summary: str
    rationale: str
    confidence: float
    diff: str
    test_output: str
    label: str
    branch: str | None
    revert_branch: str | None

    @classmethod
    def of(cls, tracked: Tracked) -> "PatchReadout":
        revision, commit = tracked.revision, tracked.commit
        return cls(
            revision.id,
            revision.number,
            revision.status,
            tracked.stage,
            **tracked.patch.model_dump(include={"summary", "rationale", "confidence", "diff", "test_output"}),
            label=tracked.label,
            branch=commit.branch if commit else None,
            revert_branch=commit.revert_branch if commit else None,
        )


def patch_readouts(ctx: Context) -> list[PatchReadout]:
    return [PatchReadout.of(one) for one in list_patches(ctx)]
