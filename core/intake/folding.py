"""Folding open traces' waiting spans into their runs, so that lists, search and figures have them."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from sqlmodel import col, select

from core.base.errors import ConflictError, StorageError
from core.base.rights import OWN_NAME
from core.base.workspace import Access, Context, Workspace
from core.intake.ingest import ingest
from core.runs.open_traces import close_traces
from core.runs.records import Record, Trace
from db.columns import now
from db.tables.base import ProjectRow
from db.tables.runs import OpenTraceRow

# Longer than most model calls, between which a trace sends nothing.
QUIET_FOR = timedelta(minutes=1)
_IN_A_WRITE = 10
_READER_WAITS_S = 1


def fold(ctx: Context, *conditions: Any, most: int | None = None) -> None:
    """Fold and close the project's open traces that meet the conditions."""
    traces = _open(ctx, *conditions, most=most)
    empty = [Record("trace", Trace(run_id, [])) for _, run_id, waiting in traces if waiting]
    if rejected := ingest(ctx, empty, "live").rejected:  # Closing it would lose spans that were acknowledged.
        raise ConflictError(f"A trace's waiting spans do not fit its run: {rejected[0].why}")
    close_traces(ctx, (key for key, _, _ in traces))


def fold_quiet(access: Access) -> None:
    while _fold_some(access, col(OpenTraceRow.extended_at) < now() - QUIET_FOR):
        pass


def catch_up(access: Access, run_id: str | None = None) -> None:
    """Fold what waits, or what waits for one run, before somebody reads the rows.

    Past a second they are read as they are. The runs' steps are whole either way.
    """
    wanted = [col(OpenTraceRow.waiting) > 0, *([col(OpenTraceRow.run_id) == run_id] if run_id else [])]
    own, until = access.workspace.access(access.project, OWN_NAME), time.monotonic() + _READER_WAITS_S
    with suppress(StorageError):
        while (left_s := until - time.monotonic()) > 0 and _fold_some(own, *wanted, wait_s=left_s):
            pass


def projects_with_open_traces(workspace: Workspace) -> list[str]:
    with workspace.read() as session:
        return list(session.exec(select(ProjectRow.name).join(OpenTraceRow).distinct()))


def _fold_some(access: Access, *conditions: Any, wait_s: float | None = None) -> bool:
    """True if there may be more."""
    with access.read() as ctx:
        if not (found := _open(ctx, *conditions, most=_IN_A_WRITE)):
            return False
    access.receive(lambda ctx: fold(ctx, *conditions, most=_IN_A_WRITE), wait_s=wait_s)
    return len(found) == _IN_A_WRITE


def _open(ctx: Context, *conditions: Any, most: int | None) -> Sequence[tuple[int, str, int]]:
    query = select(OpenTraceRow.run_key, OpenTraceRow.run_id, OpenTraceRow.waiting)
    query = query.where(OpenTraceRow.project_key == ctx.project_key, *conditions)
    return ctx.session.exec(query.order_by(col(OpenTraceRow.extended_at)).limit(most)).all()
