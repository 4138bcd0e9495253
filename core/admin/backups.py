"""Backing up and restoring a whole installation. A backup is one SQLite file, whatever it was made from."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError
from sqlalchemy import inspect
from sqlmodel import Session, col, func, select
from zstandard import ZstdError

from core.base.errors import ConflictError, InvalidError
from core.base.settings import Settings
from core.base.storage import backup_path, connect, explained, write_backup
from core.base.text import counted
from core.base.workspace import Workspace
from core.jobs import ACTIVE, requeue
from core.runs.indexing import rebuild_text_index
from db import migrations
from db.copying import copy_rows, stored_tables
from db.database import Database
from db.sqlite import Sqlite
from db.tables.base import ProjectRow
from db.tables.judging import JobRow
from db.tables.runs import RunRow


@dataclass(frozen=True)
class Backup:
    path: str
    bytes: int

    def __str__(self) -> str:
        return f"Backed up to {self.path} ({self.bytes / 1e6:,.1f} MB)."


@dataclass(frozen=True)
class Restored:
    database: str
    projects: int
    runs: int
    # A backup of what was there before, if anything was.
    replaced: str | None

    def __str__(self) -> str:
        held = f"{counted(self.projects, 'project')} and {counted(self.runs, 'run')}"
        kept = f" What it held before is in {self.replaced}." if self.replaced else ""
        return f"Restored {held} into {self.database}.{kept}"


def back_up(settings: Settings, path: Path | None = None) -> Backup:
    """Write a backup of the whole installation.

    Servers may go on meanwhile. The schema stays as it is, so a newer command upsets no older server.
    """
    with closing(connect(settings)) as database:
        with explained(f"Cannot open {database.location}"), database.read() as session:
            migrations.is_current(session.connection())
            if migrations.revision_of(session.connection()) is None:
                raise InvalidError(f"{database.location} holds no data to back up.")
        named = backup_path(settings.home)
        path = path / named.name if path and path.is_dir() else path or named
        write_backup(database, path)
    return Backup(str(path.resolve()), path.stat().st_size)


def restore(workspace: Workspace, path: Path, *, replace: bool = False) -> Restored:
    """Restore a backup, all or nothing.

    Open the workspace anew afterwards: what it keeps in memory is of the old data.
    """
    database = workspace.database
    with (
        _upgraded_copy(path, workspace.home) as backup,
        explained(f"Cannot restore into {database.location}"),
        backup.read() as source,
        database.write() as target,
    ):
        names = [table.name for table in stored_tables(source.connection())]
        tables = stored_tables(connection := target.connection(), names)
        occupied = any(connection.execute(table.select().limit(1)).first() for table in tables)
        if occupied and not replace:
            raise ConflictError(
                f"{database.location} already holds data. Add --replace to overwrite all of it,"
                " or restore into an empty data folder or database."
            )
        if database.workers():
            raise ConflictError(f"A server or worker is using {database.location}. Stop them all first.")
        kept = write_backup(database, backup_path(workspace.home, "before-restore")) if occupied else None
        database.empty(connection, tables)
        copy_rows(source.connection(), connection, names)
        try:
            rebuild_text_index(target)
        except (ZstdError, ValidationError) as error:
            raise InvalidError(f"Cannot restore {path}: one of its runs is damaged.") from error
        database.after_filling(connection, tables)
        # The queue is in no backup, and may know these jobs as ended.
        for job in target.exec(select(JobRow).where(col(JobRow.status).in_(ACTIVE))).all():
            requeue(job)
        counts = _count(target, ProjectRow), _count(target, RunRow)
    with explained(f"Restored {path}, but could not empty the inbox of guidance"):
        database.drop_appended()
    return Restored(database.location, *counts, str(kept) if kept else None)


@contextmanager
def _upgraded_copy(path: Path, home: Path) -> Iterator[Database]:
    """A temporary copy of a backup, upgraded to the current schema. The backup itself is only ever read."""
    failure = f"Cannot restore {path}"
    if path.with_name(f"{path.name}-wal").exists():
        raise InvalidError(f"{failure}: part of it is in {path.name}-wal. Copy it with `vetloop backup`.")
    with (
        explained(failure),
        TemporaryDirectory(prefix=".restoring-", dir=home) as folder,
        closing(Sqlite(shutil.copyfile(path, Path(folder, "backup.db")))) as backup,
    ):
        if damage := backup.damage():
            raise InvalidError(f"{failure}: it is damaged ({damage}).")
        if not {"alembic_version", "run_bodies"} <= set(inspect(backup.engine).get_table_names()):
            raise InvalidError(f"{failure}: it is not a backup of Vetloop.")
        backup.migrate()
        yield backup


def _count(session: Session, model: type[ProjectRow | RunRow]) -> int:
    return session.exec(select(func.count()).select_from(model)).one()
