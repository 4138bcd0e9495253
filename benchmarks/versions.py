"""Time the Versions page's data, a comparison of all runs, and a large release.

python benchmarks/versions.py [--runs N]
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from core.audits.estimate import true_rate
from core.base.settings import Settings
from core.base.workspace import Access, Context, Workspace
from core.policies import draft, versions
from core.policies.comparison import compare
from core.policies.flips import flipped_tasks
from core.policies.measures import reliability
from core.policies.performance import MOST_TASK_TYPES, performance, tool_use
from core.policies.samples import RECENT_RUNS, has_unlabelled_runs
from core.policies.trouble import version_in_trouble
from db.bulk import chunks, insert_rows
from db.tables.proposals import ProposalRow, RevisionRow
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow, SeriesRow

_VERSIONS, _REVISIONS = 4, 10_000


def fill(ctx: Context, runs: int) -> None:
    """Rows alone, since nothing here reads a body. All versions run the same tasks, each once."""
    draw, start, each = random.Random(0), datetime(2026, 1, 1, tzinfo=UTC), runs // _VERSIONS
    ctx.session.add(SeriesRow(key=1, project_key=ctx.project_key, dimension="success", source="environment"))
    same = RunRow(project_key=ctx.project_key, id="", origin="import", task="A task").model_dump()
    same |= {"step_count": 8, "tool_calls": 3, "tool_errors": 1, "reflections": 1, "recoveries": 1}
    same |= {"tool_use": {"search": {"ok": 1, "transient": 1}, "answer": {"ok": 1}}}
    for keys in chunks(range(each * _VERSIONS)):
        rows = [
            same
            | {"key": key + 1, "id": str(key), "version": f"r{key // each}", "task_id": str(key % each)}
            | {"task_type": f"type {key % each % 5}", "started_at": start + timedelta(seconds=key)}
            | {"duration_s": draw.uniform(1, 9), "cost_usd": draw.uniform(0.001, 0.01)}
            for key in keys
        ]
        insert_rows(ctx.session, RunRow, rows)
        scores = [
            {
                "run_key": row["key"],
                "series_key": 1,
                "value": draw.random() < 0.7,
                "started_at": row["started_at"],
            }
            for row in rows
        ]
        insert_rows(ctx.session, ObservationRow, scores)


def compare_view(ctx: Context) -> None:
    versions.listing(ctx)
    found = compare(ctx, "r2", "r3", latest=RECENT_RUNS)
    for side in (found.a, found.b):
        found.windows(side)
        true_rate(ctx, version=side.label)
        reliability(side.scored, found.yardstick.scale)
    found.spending()
    found.by_task_type(MOST_TASK_TYPES)
    flipped_tasks(ctx, found.pairing, 15)


def performance_view(ctx: Context) -> None:
    versions.listing(ctx)
    has_unlabelled_runs(ctx)
    performance(ctx, ["r3", "r2"])
    tool_use(ctx, "r3")


def approved(ctx: Context) -> list[int]:
    keys = [*range(1, _REVISIONS + 1)]
    proposals = [
        ProposalRow(key=key, project_key=ctx.project_key, id=str(key), kind="experience") for key in keys
    ]
    insert_rows(ctx.session, ProposalRow, [row.model_dump() for row in proposals])
    revisions = [
        RevisionRow(key=key, proposal_key=key, number=1, status="approved", created_by="") for key in keys
    ]
    insert_rows(ctx.session, RevisionRow, [row.model_dump() for row in revisions])
    return keys


def milliseconds(work: Callable[[], object], repeats: int = 1) -> int:
    """The median processor time, which other work on the machine disturbs less than the clock."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return round(sorted(times)[repeats // 2] * 1000)


def measure(access: Access, runs: int) -> dict[str, int]:
    with access.write() as ctx:
        fill(ctx, runs)
        keys = approved(ctx)
    views = {
        "compare_view": compare_view,
        "performance_view": performance_view,
        "trouble": version_in_trouble,
    }
    with access.read() as ctx:
        found = {f"{name}_ms": milliseconds(partial(view, ctx), 7) for name, view in views.items()}
        found["compare_all_ms"] = milliseconds(lambda: compare(ctx, "r2", "r3"))

    def release() -> None:
        with access.write() as ctx:
            draft.release(ctx, "Benchmark", only=draft.add_revisions(ctx, keys))

    return found | {"release_ms": milliseconds(release)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as home, closing(Workspace(Settings(home=Path(home)))) as workspace:
        print(json.dumps(measure(workspace.access("default", "benchmark"), parser.parse_args().runs)))
