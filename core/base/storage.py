"""Opening the database that the settings name, backing it up, and putting its failures into words."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from sqlite3 import Error as SqliteError
from tempfile import TemporaryDirectory

from sqlalchemy import make_url
from sqlalchemy.exc import DBAPIError

from core.base.errors import BusyError, ConflictError, StorageError, UnavailableError
from core.base.settings import Settings
from db.columns import now
from db.database import Database
from db.migrations import NewerDatabaseError
from db.sqlite import Sqlite
from db.trouble import Trouble, WriteTimeoutError, trouble_in

_log = logging.getLogger(__name__)

_IN_WORDS: dict[Trouble, str] = {
    "away": "The database cannot be reached. If this lasts, “vetloop doctor” says why.",
    "busy": "The database is busy with other work. Try again in a moment.",
    "full": "The database's disk is full. Free some space on it, and try again.",
    "read-only": "The database takes no changes, as it is read-only.",
    "damaged": "The database is damaged. Run “vetloop doctor”.",
}


def connect(settings: Settings) -> Database:
    """The database as it is, whatever its schema."""
    with explained(f"Cannot open {settings.home}"):
        settings.home.mkdir(parents=True, exist_ok=True)
    if settings.database_url is None:
        return Sqlite(settings.home / "vetloop.db")
    from db.postgres import Postgres

    return Postgres(make_url(settings.database_url.get_secret_value()))


def open_database(settings: Settings) -> Database:
    """Open the database and bring it to the current schema, backing up an older one first.

    If the backup fails, the older one is left as it is.
    """
    database = connect(settings)

    def keep_the_old() -> None:
        kept = write_backup(database, backup_path(settings.home, "before-upgrade"))
        _log.warning("Upgrading the database. It was first backed up to %s", kept)

    try:
        with explained(f"Cannot open {database.location}"):
            database.migrate(keep_the_old)
    except UnavailableError:
        database.close()
        raise
    return database


def backup_path(home: Path, occasion: str = "vetloop") -> Path:
    return home / "backups" / f"{occasion}-{now():%Y%m%d-%H%M%S}.db"


def write_backup(database: Database, path: Path) -> Path:
    """Write a backup of the database to `path`.

    The file appears only when it is whole, and only its owner can read it.
    """
    with explained(f"Cannot write the backup {path}"):
        if path.exists():
            raise ConflictError(f"{path} exists. Name a new file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
            database.write_copy(partial := Path(folder, "backup.db"))
            partial.chmod(0o600)
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            partial.replace(path)
    return path


@contextmanager
def reported(*, brief: bool = False) -> Iterator[None]:
    """Turn trouble with a database in use into a `StorageError`.

    Anyone may see the message, so it names neither hosts nor files. A `brief` wait that runs out is
    expected, and is not logged.
    """
    try:
        yield
    except (SqliteError, DBAPIError, WriteTimeoutError) as error:
        if trouble := trouble_in(error):
            if trouble != "busy" or not brief:
                _log_once(_cause_of(error), _minute=time.monotonic() // 60)
            raise (BusyError if trouble == "busy" else StorageError)(_IN_WORDS[trouble]) from error
        raise


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn trouble with a file or a database into one sentence that begins with `failure`."""
    try:
        yield
    except NewerDatabaseError as error:
        raise UnavailableError(
            f"{failure}: a newer Vetloop wrote it ({error}). Nothing was changed. Upgrade Vetloop first."
        ) from error
    except (OSError, SqliteError, DBAPIError, WriteTimeoutError) as error:
        raise UnavailableError(f"{failure}: {_cause_of(error)}") from error


def _cause_of(error: Exception) -> str:
    return " ".join(str(getattr(error, "orig", error)).partition("\n")[0].split())


@lru_cache(maxsize=16)
def _log_once(cause: str, _minute: float) -> None:
    _log.error("The database failed: %s", cause)
