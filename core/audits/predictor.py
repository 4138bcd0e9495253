"""The judge whose scores sharpen an estimate, and the cases in which they would mislead it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlmodel import col, select

from core.audits.coverage import Coverage
from core.audits.ledger import load_ledger
from core.audits.trust import watched_series
from core.base.errors import NotFoundError
from core.base.workspace import Context
from core.scoring.series import Series, all_series, values_in
from core.stats.arrays import PASS_FAIL
from core.stats.corrected import Label
from core.stats.intervals import mean_estimate
from db.tables.audits import AuditItemRow
from db.tables.runs import RunRow

_MOST_PASSED_OVER = 0.1
_ALONE = "so this rests on people's labels alone"


@dataclass(frozen=True)
class Predictor:
    series: Series | None
    values: Sequence[float]  # For the covered runs that it scored.
    share_judged: float

    @property
    def judge(self) -> str | None:
        return self.series.judge if self.series else None

    def share_passed_over(self, ctx: Context, labelled: Mapping[int, set[str]]) -> float:
        """Of the judged runs that reviewers are done with, the share that got no label that counts."""
        if self.series is None:
            return 0
        run = select(RunRow.key).where(
            RunRow.project_key == ctx.project_key, RunRow.id == AuditItemRow.run_id
        )
        items = select(run.scalar_subquery(), AuditItemRow.run_id).where(col(AuditItemRow.done))
        done = dict(ctx.session.exec(items.where(col(AuditItemRow.audit_key).in_(labelled))).all())
        judged = {done[key] for key in values_in(ctx, self.series, done)}
        return len(judged.difference(*labelled.values())) / max(len(judged), 1)

    def why_unfit(self, labels: Sequence[Label], passed_over: float, unit: str = "run") -> str:
        """Why the judge's scores cannot be used in the estimate, or empty if they can.

        The correction supposes that the labelled runs are a random draw from the judged ones.
        """
        if not self.values:
            return f"No judge has scored these {unit}s, {_ALONE}."
        judged = [float(label.judge is not None) for label in labels]
        among_labelled = mean_estimate(judged, bounds=PASS_FAIL, weights=[1 / one.chance for one in labels])
        if self.share_judged < (among_labelled.low or 0):
            return (
                f"The judge has scored the labelled {unit}s, but only {self.share_judged:.0%} of all, "
                f"{_ALONE}."
            )
        if passed_over > _MOST_PASSED_OVER:
            skipped = f"{passed_over:.0%} of the answered {unit}s were skipped, not applicable or not blind"
            return f"The judge's scores include {unit}s unlike the labelled ones ({skipped}), {_ALONE}."
        return ""


def choose_predictor(ctx: Context, dimension: str, named: str | None, coverage: Coverage) -> Predictor:
    """The judge for an estimate: the one named, else the one that scored the most of the runs.

    Choosing by agreement would flatter it.
    """
    offered = watched_series(ctx, dimension) if named is None else all_series(ctx, dimension)
    judges = [s for s in offered if s.source == "judge" and named in (None, s.judge)]
    if named is not None and not judges and named not in load_ledger(ctx, dimension).judged:
        raise NotFoundError(f"No judge named {named} has scored {dimension}.")
    best = Predictor(None, [], 0)
    for series in reversed(judges):
        if best.share_judged < 1:
            values = [*values_in(ctx, series, coverage.keys).values()]
            if len(values) > len(best.values):
                best = Predictor(series, values, len(values) / len(coverage.keys))
    return best
