"""What a report holds back so that an open audit stays blind.

A report is passed on, so it is the same for every reader: whoever gets it may be the next to label.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from sqlmodel import col, select

from core.base.workspace import Context
from core.reports.period import Period
from core.runs.bodies import find_rows
from db.tables.audits import AuditItemRow, AuditRow

# A rate of fewer runs than this says too much about each of them.
FEWEST_TO_HIDE_AMONG = 10


@dataclass(frozen=True)
class Waiting:
    """The runs that an open audit still wants a label for."""

    items: set[tuple[int | None, str]]  # The audit's key and the run's id.
    started_at: dict[int, datetime]  # By the run's key.

    @classmethod
    def load(cls, ctx: Context) -> Self:
        query = select(AuditItemRow.audit_key, AuditItemRow.run_id).join(AuditRow)
        query = query.where(AuditRow.project_key == ctx.project_key, col(AuditRow.closed_at).is_(None))
        items = ctx.session.exec(query.where(~col(AuditItemRow.done))).all()
        rows = find_rows(ctx, {run_id for _, run_id in items}).values()
        return cls({(key, run_id) for key, run_id in items}, {row.key: row.started_at for row in rows})

    def given_away_by(self, period: Period, runs: int) -> bool:
        """Whether a rate of this many runs of the period would hint at the score of one that waits."""
        return 0 < runs < FEWEST_TO_HIDE_AMONG and any(map(period.holds, self.started_at.values()))
