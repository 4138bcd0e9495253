"""Trimming the runs that are past a project's period, and giving their space back."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, not_
from sqlmodel import col, select

from core import jobs
from core.admin.keeping import Retention, cutoff_at, kept_whole
from core.admin.pruning import prune
from core.base import history
from core.base.errors import InvalidError, UnavailableError
from core.base.storage import explained
from core.base.text import counted
from core.base.workspace import Access, Context, Workspace
from core.llm import cache
from core.runs.post_mortems import drop_post_mortems
from core.runs.store import last_key
from core.runs.trimming import trim_runs
from db import fulltext
from db.bulk import chunks
from db.columns import now
from db.tables.runs import CursorRow, OpenTraceRow, RunRow

_KEYS_AT_ONCE = 10_000
_RUNS_IN_A_WRITE = 100


@dataclass(frozen=True)
class Trimmed:
    runs: int
    days: int
    dry_run: bool

    def __str__(self) -> str:
        verb = "Would trim" if self.dry_run else "Trimmed"
        return f"{verb} {counted(self.runs, 'run')} older than {self.days} days."


def trim_all(access: Access, *, dry_run: bool = False) -> Trimmed:
    """Trim every run that is due now, in short writes, so that a server beside it goes on."""
    with access.read() as ctx:
        ctx.require("admin")
        days, end = Retention.load(ctx).days, last_key(ctx)
    if days is None:
        raise InvalidError("This project keeps everything. Choose a period under Settings → Retention first.")
    count = 0
    for after in range(0, end, _KEYS_AT_ONCE):
        with access.read() as ctx:
            keys = list(_due(ctx, now(), _keys_after(after)))
        count += len(keys) if dry_run else sum(_trim(access, some) for some in chunks(keys, _RUNS_IN_A_WRITE))
    if not dry_run:
        prune(access, most_writes=sys.maxsize)
    done = Trimmed(count, days, dry_run)
    if count and not dry_run:
        with access.write() as ctx:
            history.record(ctx, "settings", Retention.section, "trimmed", str(done))
    return done


def shrink(access: Access) -> None:
    """Give the database's freed space back to the disk.

    Freed space is otherwise used again, but never given back.
    """
    with access.write("admin") as ctx:
        fulltext.compact(ctx.session)
    scrub(access.workspace)


def scrub(workspace: Workspace) -> None:
    """Rewrite the database's files, so that no deleted text lingers in them."""
    with explained("Old text is still on disk, so run this again once the cause is mended"):
        if not workspace.database.scrub():
            raise UnavailableError("A long read still holds old text on disk. Run this again when it ends.")


def trim_old_runs(ctx: Context, at: datetime) -> None:
    """Start a job that trims what is due in the next stretch of runs.

    It starts over at the end, since an import may bring old ones any day.
    """
    if Retention.load(ctx).days is None:
        return
    cursor = ctx.session.get(CursorRow, (ctx.project_key, Retention.section))
    cursor = cursor or CursorRow(project_key=ctx.project_key, purpose=Retention.section, run_key=0)
    if due := _due(ctx, at, _keys_after(cursor.run_key)):
        jobs.submit(ctx, TRIMMING, "Trim old runs", list(due), automatic=True)
    following = cursor.run_key + _KEYS_AT_ONCE
    cursor.run_key = following if following < last_key(ctx) else 0
    ctx.session.add(cursor)


def _trim(access: Access, keys: Sequence[int]) -> int:
    """Trim these runs, and return how many were still due.

    Each is checked again: it may have become evidence, or the period may have changed.
    """
    with access.write() as ctx:
        due = _due(ctx, now(), col(RunRow.key).in_(keys))
        trim_runs(ctx, due)
        cache.forget_runs(ctx, due.values())
        drop_post_mortems(ctx, due)
    return len(due)


TRIMMING = jobs.JobKind("retention", lambda access, _arguments, keys: _trim(access, keys), _RUNS_IN_A_WRITE)


def _keys_after(key: int) -> ColumnElement[bool]:
    return col(RunRow.key).between(key + 1, key + _KEYS_AT_ONCE)


def _due(ctx: Context, at: datetime, among: ColumnElement[bool]) -> dict[int, str]:
    """The ids of the runs that are due to be trimmed, by key."""
    if (cutoff := cutoff_at(ctx, at)) is None:
        return {}
    query = select(RunRow.key, RunRow.id).where(
        among,
        RunRow.project_key + 0 == ctx.project_key,  # Adding zero keeps the planner to the keys.
        RunRow.step_count > 0,
        RunRow.origin != "trial",
        RunRow.whole(),
        not_(kept_whole(ctx, cutoff)),
        ~select(OpenTraceRow).where(OpenTraceRow.run_key == RunRow.key).exists(),
    )
    return dict(ctx.session.exec(query.order_by(col(RunRow.key))).all())
