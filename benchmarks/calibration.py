"""How long trust and the true rate take beside many judged runs: python -m benchmarks.calibration [RUNS]."""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from sqlmodel import SQLModel

from core.audits import calibration
from core.audits.concerns import judge_concerns
from core.audits.drawing import draw
from core.audits.estimate import RUNS_READ_FOR_REPORTS, true_rate
from core.audits.labels import Submission, submit
from core.audits.plans import Plan
from core.audits.source import choose_series
from core.audits.store import items_of
from core.audits.trust import is_trusted
from core.base.settings import Settings
from core.base.workspace import Access, Context, Workspace
from core.runs.model import Run, Score
from core.runs.records import Record
from core.workflows.ingest import ingest
from db.bulk import table_of
from db.columns import now
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow, ScoreRow

_WEEKS, _LABELS_A_WEEK = 12, 50
_START = now() - timedelta(weeks=_WEEKS)


def add_judged_run(access: Access, run_id: str) -> None:
    run = Run(id=run_id, task="t", version="v0", started_at=_START)
    score = Score(run_id=run_id, dimension="success", source="judge", rater="judge", value=1)
    with access.write() as ctx:
        ingest(ctx, [Record("", run), Record("", score)], "import")


def fill(access: Access, runs: int) -> None:
    """Copies one run in SQL, which is far quicker than importing. The labels are simulated."""
    add_judged_run(access, "1")
    started = f"started_at + n * {timedelta(weeks=_WEEKS) // timedelta(microseconds=1) // runs}"
    judged = "n % 10 < 7"
    copies: dict[type[SQLModel], dict[str, str]] = {
        RunRow: {"key": "n", "id": "n", "started_at": started, "version": f"'v' || (n * 4 / {runs + 1})"},
        ScoreRow: {"key": "n", "id": "n", "run_id": "n", "value": judged},
        ObservationRow: {"run_key": "n", "started_at": started, "value": judged},
    }
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs})"
    rng = random.Random(0)
    with access.write() as ctx:
        for model, changed in copies.items():
            table = table_of(model)
            columns = ", ".join(changed.get(column.name, f'"{column.name}"') for column in table.c)
            copy = f"{numbers} INSERT INTO {table.name} SELECT {columns} FROM {table.name}, numbers"
            ctx.session.connection().exec_driver_sql(copy)
        for week in range(_WEEKS):
            since, until = (_START + timedelta(weeks=week + more) for more in (0, 1))
            audit = draw(ctx, Plan(size=_LABELS_A_WEEK, seed=week, since=since, until=until))
            for item in items_of(ctx, audit):
                passed = (int(item.run_id) % 10 < 7) != (rng.random() < 0.08)
                submit(ctx, item.key, Submission({"success": float(passed)}), at=since)


def calibration_page(ctx: Context) -> None:
    calibration.judges_by_dimension(ctx)
    shown = calibration.calibration(ctx, "judge", "success").shown
    for part in (calibration.weekly, calibration.unlabelled, calibration.disagreements):
        part(ctx, shown)


def main(runs: int) -> None:
    calls: dict[str, Callable[[Context], object]] = {
        "is_trusted": lambda ctx: is_trusted(ctx, "judge", "success"),
        "choose_series": lambda ctx: choose_series(ctx, "success", versions=["v1", "v2"]),
        "judge_concerns": judge_concerns,
        "Calibration page": calibration_page,
        "true_rate": true_rate,
        "true_rate of a version": lambda ctx: true_rate(ctx, version="v1"),
        "true_rate for the command": lambda ctx: true_rate(ctx, most_runs=RUNS_READ_FOR_REPORTS),
    }
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home))
        with closing(Workspace(settings)) as workspace:
            fill(workspace.access("default", "simulated"), runs)
            _cpu_ms(workspace.access("default", "simulated"), judge_concerns)  # Imports SciPy.
        print("| Call | First (ms of CPU) | After a new judged run |\n|---|---|---|")
        for name, call in calls.items():
            with closing(Workspace(settings)) as workspace:
                access = workspace.access("default", "simulated")
                first = _cpu_ms(access, call)
                add_judged_run(access, name)
                print(f"| {name} | {first:,.0f} | {_cpu_ms(access, call):,.0f} |", flush=True)


def _cpu_ms(access: Access, call: Callable[[Context], object]) -> float:
    start = time.thread_time()
    with access.read() as ctx:
        call(ctx)
    return (time.thread_time() - start) * 1000


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
