"""The labels that a judge was trained on. It has seen them, so they say nothing of how good it is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import select

from core.base.workspace import Context
from db.bulk import insert_rows
from db.tables.calibration import TrainingRunRow
from db.tables.judging import JudgeRow
from db.tables.scoring import ScoreRow


@dataclass(frozen=True)
class Training:
    """For each run that trained a judge, the time up to which its labels did. None is for ever."""

    runs: Mapping[str, datetime | None]

    def includes(self, label: ScoreRow) -> bool:
        """An imported label may be an old one under a new date, so only an audit's counts as new."""
        if label.run_id not in self.runs:
            return False
        until = self.runs[label.run_id]
        return until is None or label.audit_key is None or label.at <= until


def record_training_runs(
    ctx: Context, judge: str, run_ids: Iterable[str], until: datetime | None = None
) -> None:
    """Keep the labels that these runs had at `until` out of the judge's trust.

    Pass the whole side of a random split, and the runs that trained its earlier versions. Were only the
    disagreements passed, the labels that remain would flatter the judge.
    """
    new = set(run_ids) - _recorded(ctx, judge).keys()
    own = {"project_key": ctx.project_key, "judge": judge, "until": until}
    insert_rows(ctx.session, TrainingRunRow, [own | {"run_id": run_id} for run_id in new])


def training_of(ctx: Context, judge: str) -> Training:
    """What trained the judge. It reads the answers of its examples each time, so no label of those is new."""
    row = ctx.session.get(JudgeRow, (ctx.project_key, judge))
    examples = row.recipe.get("examples", ()) if row else ()
    return Training(_recorded(ctx, judge) | {example["run_id"]: None for example in examples})


def _recorded(ctx: Context, judge: str) -> dict[str, datetime | None]:
    query = select(TrainingRunRow.run_id, TrainingRunRow.until).where(TrainingRunRow.judge == judge)
    return dict(ctx.session.exec(query.where(TrainingRunRow.project_key == ctx.project_key)).all())
