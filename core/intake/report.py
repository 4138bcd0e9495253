"""What came of the records that were sent."""

from dataclasses import dataclass, field

from core.base.text import counted
from core.base.workspace import Context
from core.runs.bodies import find_rows
from core.runs.records import Rejected
from core.runs.search import tagged_signals
from db.bulk import chunks


@dataclass
class Report:
    """What came of the records that were sent.

    `warnings` name scores that were stored but do not count, and `skipped` sound records with nothing to
    store. `incomplete` says, by run id, what was cut short or not understood. `background` counts the traces
    that were set aside.
    """

    runs: int = 0
    scores: int = 0
    duplicates: int = 0
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    skipped: list[Rejected] = field(default_factory=list)
    incomplete: dict[str, str] = field(default_factory=dict)
    background: int = 0

    @property
    def accepted(self) -> int:
        return self.runs + self.scores + self.duplicates

    def add(self, other: "Report") -> None:
        self.runs += other.runs
        self.scores += other.scores
        self.duplicates += other.duplicates
        self.rejected += other.rejected
        self.warnings = list(dict.fromkeys(self.warnings + other.warnings))
        self.skipped += other.skipped
        self.incomplete |= other.incomplete
        self.background += other.background

    def __str__(self) -> str:
        parts = self._stored()
        if self.duplicates:
            parts.append(f"Skipped {counted(self.duplicates, 'duplicate')}.")
        if self.background:
            parts.append(f"Set aside {counted(self.background, 'trace')} with no model, tool or agent span.")
        if self.incomplete:
            parts.append(f"Marked {counted(len(self.incomplete), 'run')} as incomplete.")
        if self.skipped:
            parts.append(f"Found nothing to store in {counted(len(self.skipped), 'record')}.")
        if self.rejected:
            parts.append(f"Rejected {counted(len(self.rejected), 'record')}.")
        return " ".join(parts)

    def _stored(self) -> list[str]:
        return [f"Stored {counted(self.runs, 'run')} and {counted(self.scores, 'score')}."]


def recheck(ctx: Context, report: Report) -> None:
    """Take the runs that later records have made whole off the report's list of incomplete ones."""
    rows = find_rows(ctx, report.incomplete)
    signals = {
        key: names
        for keys in chunks([row.key for row in rows.values()])
        for key, names in tagged_signals(ctx, keys).items()
    }
    report.incomplete = {
        run_id: why
        for run_id, why in report.incomplete.items()
        if run_id in rows and "incomplete" in signals.get(rows[run_id].key, ())
    }
