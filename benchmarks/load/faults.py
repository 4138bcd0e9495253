"""What goes wrong. Each fault lasts about `seconds`, and has ended when its function returns."""

import os
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

from benchmarks.load.databases import Database
from benchmarks.load.fleet import Process
from benchmarks.load.ledger import Ledger

_KILL_EVERY_S = 15
_SMALL_DISK_BYTES = 512 * 2**20
_PAGE = bytes(4096)


def kill_in_turn(processes: Sequence[Process], seconds: float, ledger: Ledger) -> None:
    """Kill each process at least once, with `kill -9`, and start it again at once."""
    kills, began = max(len(processes), int(seconds / _KILL_EVERY_S)), time.monotonic()
    for number, process in enumerate(islice(cycle(processes), kills), 1):
        time.sleep(max(began + seconds * number / kills - time.monotonic(), 0))
        if not process.lives:
            ledger.problem(f"{process.name} ended by itself")
        process.kill()
        ledger.note("servers killed" if process.serves else "workers killed")
        process.start()


def take_away(database: Database, seconds: float) -> None:
    with database.away():
        time.sleep(seconds)


def with_small_disk(disk: Path) -> list[str]:
    """A prefix for a command, which then finds a small file system in memory there. No other process does."""
    bubblewrap = shutil.which("bwrap") or sys.exit("A full disk takes bubblewrap, which is not installed.")
    mount = ["--size", str(_SMALL_DISK_BYTES), "--perms", "0755", "--tmpfs", str(disk)]
    return [bubblewrap, "--die-with-parent", "--dev-bind", "/", "/", *mount]


def fill(disk: Path, database: Database, seconds: float, ledger: Ledger) -> None:
    """Keep the small disk full for `seconds`, then free it and revive the database.

    It also takes what others free meanwhile.
    """
    if not (disk.is_mount() and shutil.disk_usage(disk).total == _SMALL_DISK_BYTES):
        raise RuntimeError(f"{disk} is not the small disk, and must not be filled.")
    path, until = disk / "ballast", time.monotonic() + seconds
    with path.open("wb", buffering=0) as ballast:
        while time.monotonic() < until:
            with suppress(OSError):
                while os.write(ballast.fileno(), _PAGE):
                    pass
            time.sleep(0.1)
    path.unlink()
    if database.revive():
        ledger.note("the database had shut itself down")
