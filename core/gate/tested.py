"""What trials say of a revision, and whether that counts as tested."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import col, select

from core.base.workspace import Context
from core.trials.model import Design, Result, Verdict
from db.bulk import chunks
from db.tables.trials import TrialRevisionRow, TrialRow


@dataclass(frozen=True)
class TrialEvidence:
    """What its latest trial says of one revision.

    `batch` is how many revisions were tried together. `broke` counts cases, in all parts.
    `plain` means that it was tried as it would be released: nothing else changed, and both arms ran alike.
    """

    trial: int
    verdict: Verdict
    reason: str
    gain: float | None
    interval: tuple[float, float] | None
    pairs: int
    broke: int
    worse_parts: list[str]
    batch: int
    plain: bool
    at: datetime | None
    tries: int = 1  # Verdicts so far. Try often enough, and one passes by chance.
    failed_before: bool = False

    @property
    def tested(self) -> bool:
        """Whether it earns the revision the mark "tested", so that approving it takes no reason."""
        return self.verdict == "passed"


def standing_of(ctx: Context, revision_key: int) -> TrialEvidence | None:
    return standings(ctx, [revision_key]).get(revision_key)


def standings(ctx: Context, revision_keys: Iterable[int]) -> dict[int, TrialEvidence]:
    """The latest verdict on exactly each revision. One without any is absent.

    That a member's own share is too small to show does not undo the verdict on its batch.
    """
    covering = select(TrialRevisionRow.revision_key, TrialRow).join(TrialRow)
    covering = covering.where(TrialRow.project_key == ctx.project_key, TrialRow.state == "concluded")
    covering = covering.order_by(col(TrialRow.closed_at), col(TrialRow.key))
    found: dict[int, TrialEvidence] = {}
    read: dict[int, TrialEvidence] = {}
    tries: Counter[int] = Counter()
    for keys in chunks(revision_keys):
        for key, row in ctx.session.exec(covering.where(col(TrialRevisionRow.revision_key).in_(keys))):
            standing = read[row.key] = read.get(row.key) or _standing(row)
            tries[key] += 1
            if not (key in found and row.design["beside"] and standing.verdict == "unclear"):
                failed = key in found and (found[key].verdict == "failed" or found[key].failed_before)
                found[key] = replace(standing, failed_before=failed)
    return {key: replace(standing, tries=tries[key]) for key, standing in found.items()}


def _standing(row: TrialRow) -> TrialEvidence:
    design, result = Design.model_validate(row.design), Result.model_validate(row.result)
    other_changes = design.changes or design.shared or design.removed or design.beside or design.code
    return TrialEvidence(
        trial=row.key,
        verdict=result.verdict,
        reason=result.reason,
        gain=result.held_out.gain,
        interval=result.held_out.interval,
        pairs=result.held_out.pairs,
        broke=result.broke,
        worse_parts=[part.name for part in result.parts.values() if part.direction == "worse"],
        batch=len(design.tried),
        plain=design.from_live and not (other_changes or result.differences),
        at=row.closed_at,
    )
