"""Records waiting on disk, one file each, shared by every process of a project."""

import hashlib
import logging
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock

log = logging.getLogger("vetloop_sdk")

Kind = Literal["runs", "scores"]
KINDS: tuple[Kind, ...] = ("runs", "scores")


class SpoolFullError(Exception):
    """The spool has reached its size limit. Waiting records must not fill the agent's disk."""


def folder_name(url: str, *audience: str) -> str:
    """The folder of the records for one server, and one project's name or one key's middle part."""
    return hashlib.sha256("\n".join([url, *audience]).encode()).hexdigest()[:16]


def write_whole(path: Path, content: bytes) -> None:
    """Write a file atomically. A reader sees all of the file or none of it, even if the writer is killed."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Spool:
    """The queue of records on disk.

    A file is named TIME-RANDOM.ATTEMPTS.json, where TIME is when it was queued.
    """

    def __init__(self, folder: Path, max_bytes: float) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._bytes = 0

    def add(self, kind: Kind, record: bytes) -> None:
        if self._bytes + len(record) > self._max_bytes:
            raise SpoolFullError
        write_whole(self.folder / kind / f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}.0.json", record)
        self._bytes += len(record)

    def take(self, record: Path) -> None:
        """Move a record here from another spool. It keeps its place in time."""
        (folder := self.folder / record.parent.name).mkdir(mode=0o700, parents=True, exist_ok=True)
        self._bytes += record.stat().st_size
        record.replace(folder / record.name)

    def remove(self, record: Path) -> None:
        self._bytes -= record.stat().st_size
        record.unlink()

    def measure(self) -> None:
        """Measure the spool's size anew, since other processes add and send records too.

        This is slow, so the sender's thread does it.
        """
        total = 0
        for kind in KINDS:
            for record in self._records(kind):
                with suppress(FileNotFoundError):
                    total += record.stat().st_size
        self._bytes = total

    def _records(self, kind: Kind) -> Iterator[Path]:
        return (self.folder / kind).glob("*.[0-9].json")

    def waiting(self, kind: Kind) -> list[Path]:
        """The waiting records of one kind: oldest first, and those that the server failed on last."""
        return sorted(self._records(kind), key=lambda record: (_attempts(record), record.name))

    def holds_any(self, queued_by_ns: int) -> bool:
        records = (record for kind in KINDS for record in self._records(kind))
        return any(record.name[:20] <= f"{queued_by_ns:020}" for record in records)

    def lock(self) -> BaseFileLock:
        """The file lock that is held while sending. The system frees it when its process dies."""
        return FileLock(self.folder / "sending.lock", blocking=False)

    def postpone(self, record: Path, why: str, max_attempts: int) -> None:
        """Move a record to the back of the queue, or set it aside after its last attempt."""
        attempts = _attempts(record) + 1
        if attempts >= max_attempts:
            self.set_aside(record, why)
        else:
            record.replace(record.with_name(f"{record.name.split('.')[0]}.{attempts}.json"))

    def set_aside(self, record: Path, why: str) -> None:
        kept = self.folder / "refused" / f"{record.parent.name}-{record.name}"
        write_whole(kept.with_suffix(".txt"), why.encode(errors="replace"))
        record.replace(kept)
        log.warning("Vetloop refused a record (%s). It is kept in %s", why, kept)

    def refused(self) -> list[Path]:
        return sorted((self.folder / "refused").glob("*.json"))


def _attempts(record: Path) -> int:
    return int(record.name.split(".")[1])
