"""Taking system prompts out of the search index, for runs that an earlier release stored.

A server works back from the newest run, in short writes, so search and ingest go on meanwhile.
"""

import time
from collections.abc import Sequence

from sqlmodel import col, select

from core.base.workspace import Access, Context, Workspace
from core.runs.bodies import load_runs
from core.runs.indexing import drop_indexed_prompts, indexed_with_prompts
from core.runs.store import last_key
from db.tables.base import ProjectRow
from db.tables.runs import CursorRow, RunRow

# Its cursor has the highest key that is still to be looked at, and 0 once all have been.
_PURPOSE = "system prompts"
_RUNS_AT_ONCE = 100
_KEYS_AT_ONCE = 10_000
_WORK_FOR_S = 1


def projects_to_reindex(workspace: Workspace) -> list[str]:
    done = select(CursorRow.project_key).where(CursorRow.purpose == _PURPOSE, CursorRow.run_key == 0)
    has_runs = select(RunRow.key).where(RunRow.project_key == ProjectRow.key).exists()
    with workspace.read() as session:
        return list(session.exec(select(ProjectRow.name).where(col(ProjectRow.key).not_in(done), has_runs)))


def reindex_some(access: Access) -> None:
    """Go on for about a second, or until the project is done."""
    until = time.monotonic() + _WORK_FOR_S
    with access.read() as ctx:
        cursor = ctx.session.get(CursorRow, (ctx.project_key, _PURPOSE))
        highest = cursor.run_key if cursor else last_key(ctx)
    while highest and time.monotonic() < until:
        with access.read() as ctx:
            keys, highest = _next_keys(ctx, highest)
            due = indexed_with_prompts(ctx, load_runs(ctx, keys, as_stored=True))
        if due:
            with access.write() as ctx:
                drop_indexed_prompts(ctx, load_runs(ctx, due, as_stored=True))
    with access.write() as ctx:
        ctx.session.merge(CursorRow(project_key=ctx.project_key, purpose=_PURPOSE, run_key=highest))


def _next_keys(ctx: Context, highest: int) -> tuple[Sequence[int], int]:
    """Some of the project's keys from `highest` down, and the key to go on from."""
    floor = max(highest - _KEYS_AT_ONCE, 0)
    # Adding zero keeps the planner on these keys, and off an index of the whole project.
    query = select(RunRow.key).where(RunRow.project_key + 0 == ctx.project_key)
    query = query.where(RunRow.key > floor, RunRow.key <= highest)
    keys = ctx.session.exec(query.order_by(col(RunRow.key).desc()).limit(_RUNS_AT_ONCE)).all()
    return keys, keys[-1] - 1 if len(keys) == _RUNS_AT_ONCE else floor
