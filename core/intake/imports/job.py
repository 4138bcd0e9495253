"""Starting an import, settling its held runs and taking it back. Each takes many writes, and can be a job.

For example, `start_import` queues a job that a server carries out, and `work_here` does the same work in the
calling thread.
"""

import logging
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from io import SEEK_END, BytesIO
from tempfile import TemporaryFile
from typing import BinaryIO, Literal
from weakref import WeakSet

from sqlmodel import col, select

from core import jobs
from core.base.errors import ConflictError, InvalidError, StorageError, VetloopError
from core.base.workspace import Access, Context, Workspace
from core.intake.conversations import join_ended
from core.intake.imports.dependents import refuse_if_needed
from core.intake.imports.identical import label_some, separate_some
from core.intake.imports.reading import Source, read_into
from core.intake.imports.records import (
    Identical,
    OvertakenError,
    get_import,
    keep_upload,
    open_import,
    packed,
    record,
    rest_status,
    set_status,
    still,
    stop_import,
    sum_up,
    unpacked,
    upload_of,
)
from core.intake.imports.removing import note_guessed_scales, remove_some
from core.intake.imports.reports import ACTIVE, read_import
from core.llm.patience import AbandonedError, check_wanted, only_while
from core.runs.reasons import checked_reason
from core.runs.redaction import Privacy
from db.columns import now
from db.tables.imports import ImportRow

_log = logging.getLogger(__name__)

Choice = Literal["label", "separate"]

_ABANDONED_AFTER = timedelta(minutes=10)
_INTERRUPTED = "It was interrupted before the end."
# For each status, the function that does one write's worth of its work, and says whether more is left.
_STEPS = {"labelling": label_some, "separating": separate_some, "taking back": remove_some}


def start_import(
    access: Access,
    files: Iterable[tuple[str, BinaryIO]],
    *,
    version: str | None = None,
    identical: Identical = "ask",
) -> list[int]:
    """Import these named files in the background. Returns the imports' numbers.

    Each waits in the database for its job. A project that redacts must store nothing unredacted, so its
    files stay in this process's memory, and a restart stops their imports.
    """
    access.rights().require("review")
    uploads = [(name, stream.seek(0, SEEK_END), packed(stream)) for name, stream in files]
    keys, unstored = [], {}
    with access.write() as ctx:
        together, privacy = now(), Privacy.load(ctx)
        for name, size, parts in uploads:
            row = open_import(ctx, name, size, version=version, identical=identical)
            row.created_at = together
            if privacy.kinds or privacy.rules:
                unstored[row.key] = parts
            else:
                keep_upload(ctx, row.key, parts)
                _queue(ctx, row)
            label = f" with the version label {row.version}" * bool(row.version)
            record(ctx, row, "started", f"Started importing {row.name}{label}")
            keys.append(row.key)
    if unstored:
        access.workspace.service(_FromMemory).start(access, unstored)
    return keys


def settle_held(ctx: Context, key: int, choice: Choice, *, as_job: bool = True) -> None:
    """Give the held runs' label to the stored runs, or store the held ones as runs of their own.

    Without `as_job`, call `work_here` after the commit.
    """
    row, report = _at_rest(ctx, key), read_import(ctx, key)
    if not report.held:
        raise ConflictError(f"Import {key} holds no runs back.")
    if choice == "label" and not report.can_label:
        raise InvalidError(f"Import {key} has no version label to give. Import the file again with one.")
    _go_on(ctx, row, "labelling" if choice == "label" else "separating", as_job)


def take_back(ctx: Context, key: int, reason: str, *, as_job: bool = True) -> None:
    """Delete the runs and scores that an import stored, and undo its labels, unless something rests on them.

    Without `as_job`, call `work_here` after the commit.
    """
    row = _at_rest(ctx, key)
    reason = checked_reason(ctx, reason)
    refuse_if_needed(ctx, row)
    row.reason = reason
    note_guessed_scales(ctx, row)
    record(ctx, row, "took back", f"Took back the import of {row.name}", reason)
    _go_on(ctx, row, "taking back", as_job)


def work_here(access: Access, key: int, source: Source | None = None) -> None:
    """Do what the import's status asks for, to its end. If anything interrupts that, it is left stopped."""
    try:
        _carry_on(access, key, source)
    except BaseException as error:
        _stop(access, key, str(error) if isinstance(error, VetloopError) else _INTERRUPTED)
        raise


def stop_abandoned(ctx: Context, at: datetime) -> None:
    """Stop the imports that nothing carries on any more, such as that of a command that was killed."""
    query = select(ImportRow).where(
        ImportRow.project_key == ctx.project_key, col(ImportRow.status).in_(ACTIVE)
    )
    for row in ctx.session.exec(query.where(ImportRow.changed_at < at - _ABANDONED_AFTER)).all():
        if not (row.job_key and jobs.is_under_way(ctx, row.job_key)):
            stop_import(ctx, row.key, _INTERRUPTED)


class _FromMemory:
    """The threads that import the files which may not wait in the database."""

    def __init__(self, _workspace: Workspace) -> None:
        self._closing = threading.Event()
        self._threads: WeakSet[threading.Thread] = WeakSet()

    def start(self, access: Access, uploads: Mapping[int, Iterable[bytes]]) -> None:
        thread = threading.Thread(
            target=self._work, args=[access, uploads], name="vetloop-import", daemon=True
        )
        thread.start()
        self._threads.add(thread)

    def close(self) -> None:
        self._closing.set()
        for thread in list(self._threads):
            thread.join()

    def _work(self, access: Access, uploads: Mapping[int, Iterable[bytes]]) -> None:
        own = access.workspace.access(access.project, access.actor)
        for key, parts in uploads.items():
            try:
                with suppress(AbandonedError), only_while(lambda: not self._closing.is_set()):
                    work_here(own, key, Source(BytesIO(b"".join(unpacked(parts)))))
            except Exception:
                _log.exception("Import %s failed", key)


def _at_rest(ctx: Context, key: int) -> ImportRow:
    ctx.require("review")
    row = get_import(ctx, key)
    if row.status in ACTIVE:
        raise ConflictError(f"Import {key} is still under way. Wait for it to end, or stop it.")
    if row.status == "taken back":
        raise ConflictError(f"Import {key} has already been taken back by {row.changed_by}.")
    return row


def _go_on(ctx: Context, row: ImportRow, status: str, as_job: bool) -> None:
    set_status(ctx, row, status)
    row.job_key = None
    if as_job:
        _queue(ctx, row)


def _queue(ctx: Context, row: ImportRow) -> None:
    title = f"Import {row.key}"
    row.job_key = jobs.submit(ctx, IMPORTING, title, [row.key], automatic=True, unit=jobs.FILE).key


def _carry_on(access: Access, key: int, source: Source | None) -> None:
    with suppress(OvertakenError):
        if source:
            read_into(access, key, source)
        with access.read() as ctx:
            status = (row := get_import(ctx, key)).status
            if status == "taking back":  # Work may have come to rest on it while the job waited.
                refuse_if_needed(ctx, row)
        while status in _STEPS:
            check_wanted()
            with access.write() as ctx:
                if not _STEPS[status](ctx, key):
                    _end(ctx, still(ctx, key, status))
                    break
    join_ended(access)


def _end(ctx: Context, row: ImportRow) -> None:
    if row.status == "taking back":
        set_status(ctx, row, "taken back")
        return
    action = "labelled" if row.status == "labelling" else "imported"
    set_status(ctx, row, rest_status(row))
    sum_up(ctx, row)
    chosen = "Labelled the stored runs that are identical to those of"
    chosen = chosen if action == "labelled" else "Stored as separate runs those held back from"
    record(ctx, row, action, f"{chosen} {row.name}. {row.summary}")


def _stop(access: Access, key: int, why: str) -> None:
    with suppress(VetloopError), access.write() as ctx:
        stop_import(ctx, key, why)


def _work(own: Access, _: jobs.Arguments, keys: Sequence[int]) -> None:
    """The file is unpacked into one that has no name, so nothing of it is left if the process dies."""
    [key] = keys
    with own.read() as ctx:
        row = get_import(ctx, key)
    access = own.workspace.access(own.project, row.changed_by)
    try:
        with TemporaryFile(dir=own.workspace.home) as stream:
            with own.read() as ctx:
                stream.writelines(upload_of(ctx, key))
            _carry_on(access, key, Source(stream) if row.status == "importing" else None)
    except (StorageError, AbandonedError):
        raise  # The job is taken up again.
    except VetloopError as error:
        _stop(access, key, str(error))
    except Exception as error:
        _log.exception("Import %s failed", key)
        _stop(access, key, f"Vetloop met an unexpected {type(error).__name__}. Its log has the details.")


IMPORTING = jobs.JobKind("import", _work)
