"""How far the runs that reviewers skipped could move a rate. A hard run is both skipped and failed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlmodel import col, select

from core.base.workspace import Context
from core.stats.arrays import Bounds
from db.tables.audits import AuditAnswerRow, AuditItemRow
from db.tables.runs import RunRow


@dataclass(frozen=True)
class Skips:
    """Runs that were skipped and have no label that counts, and their weighted share of those answered."""

    runs: int = 0
    share: float = 0

    def reach(self, mean: float | None, bounds: Bounds) -> Bounds | None:
        """The mean if all of them had the lowest value, and if all had the highest."""
        if mean is None or not self.runs:
            return None
        low, high = ((1 - self.share) * mean + self.share * end for end in bounds)
        return low, high


def skips_in(ctx: Context, labelled: Mapping[int, Collection[str]], version: str | None) -> Skips:
    """`labelled` has the ids of the runs that each audit has a label of."""
    skipped = select(AuditAnswerRow).where(
        AuditAnswerRow.item_key == AuditItemRow.key, AuditAnswerRow.skipped
    )
    query = select(AuditItemRow.audit_key, AuditItemRow.run_id, AuditItemRow.chance, skipped.exists())
    if version is not None:
        its_run = select(RunRow).where(
            RunRow.project_key == ctx.project_key, RunRow.id == AuditItemRow.run_id
        )
        query = query.where(its_run.where(RunRow.version == version).exists())
    counting = set[str]().union(*labelled.values())
    weights: dict[bool, dict[str, float]] = {False: {}, True: {}}
    for audit, run_id, chance, was_skipped in ctx.session.exec(
        query.where(col(AuditItemRow.audit_key).in_(labelled))
    ):
        if run_id in labelled[audit] or (was_skipped and run_id not in counting):
            weights[run_id not in counting][run_id] = 1 / chance
    lost, kept = sum(weights[True].values()), sum(weights[False].values())
    return Skips(len(weights[True]), lost / (lost + kept)) if lost else Skips()
