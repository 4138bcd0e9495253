"""How long audits take beside many runs: python -m benchmarks.audits [RUNS]."""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from benchmarks.calibration import fill
from core.audits import store
from core.audits.drawing import draw
from core.audits.labels import Submission, submit
from core.audits.plans import Plan
from core.audits.population import default_period
from core.audits.queue import queue_of, sheet_of
from core.audits.report import open_report, rate_in
from core.base.settings import Settings
from core.base.workspace import Access, Workspace
from db.columns import now


def _draw(access: Access, plan: Plan) -> None:
    with access.write() as ctx:
        draw(ctx, plan)


def _list(access: Access) -> None:
    with access.read() as ctx:
        store.list_audits(ctx)
        default_period(ctx)


def _label(access: Access) -> None:
    with access.write() as ctx:
        audit = store.open_audits(ctx)[0].audit
        submit(ctx, queue_of(ctx, audit)[0].item.key, Submission({"success": 1}))
        sheet_of(ctx, audit, queue_of(ctx, audit)[1])


def _summarise(access: Access) -> None:
    rate_in(access, open_report(access, 1), "success")


def main(runs: int) -> None:
    stratified = Plan(seed=1, strata=["version", "judge_score"], oversample=3)
    calls: dict[str, Callable[[Access], None]] = {
        "Draw from the last week": lambda access: _draw(
            access, Plan(seed=1, since=now() - timedelta(weeks=1))
        ),
        "Draw from all runs": lambda access: _draw(access, Plan(seed=1)),
        "The same, stratified and oversampled": lambda access: _draw(access, stratified),
        "List the audits": _list,
        "Submit a label and load the next form": _label,
        "Summary with the corrected rate": _summarise,
    }
    with tempfile.TemporaryDirectory() as home, closing(Workspace(Settings(home=Path(home)))) as workspace:
        access = workspace.access("default", "simulated")
        fill(access, runs)
        rate_in(access, open_report(access, 2), "success")  # Imports SciPy.
        print("| Step | ms of CPU | Peak MB so far |\n|---|---|---|")
        for name, call in calls.items():
            start = time.thread_time()
            call(access)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"| {name} | {(time.thread_time() - start) * 1000:,.0f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
