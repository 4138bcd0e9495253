"""The database under test, with the way in which each kind goes away."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Protocol

from benchmarks.server import free_port, wait_until_up


class Database(Protocol):
    variables: dict[str, str]

    def away(self) -> AbstractContextManager[None]: ...

    def revive(self) -> bool:
        """Start the database if it has shut itself down, as a service manager would. True if it had."""

    def close(self) -> None: ...


class Sqlite:
    def __init__(self, home: Path) -> None:
        self.variables: dict[str, str] = {}
        self._path = home / "vetloop.db"

    @contextmanager
    def away(self) -> Iterator[None]:
        """Hold the write lock for the length of the block.

        A file cannot be stopped. The nearest thing is a writer that keeps the lock.
        """
        with closing(sqlite3.connect(self._path, timeout=60, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    def revive(self) -> bool:
        return False

    def close(self) -> None:
        """Do nothing, since SQLite has no process."""


class Postgres:
    """A cluster of its own with PostgreSQL's default durability, and a Chroma server."""

    def __init__(self, disk: Path, logs: Path) -> None:
        self._cluster, self._log = disk / "postgres", logs / "postgres.txt"
        self._vectors, self._chroma_log = disk / "chroma", logs / "chroma.txt"
        self._port, self._chroma_port = free_port(), free_port()
        self.variables = {
            "VETLOOP_DATABASE_URL": f"postgresql://postgres@127.0.0.1:{self._port}/postgres",
            "VETLOOP_CHROMA_URL": f"http://127.0.0.1:{self._chroma_port}",
        }
        # PostgreSQL refuses to run as root.
        self._owner = None if os.geteuid() else "postgres"
        self._cluster.mkdir()
        if self._owner:
            shutil.chown(self._cluster, self._owner)
        self._run(
            "initdb", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"
        ).check_returncode()
        self._start_chroma()
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def away(self) -> Iterator[None]:
        """Stop PostgreSQL for the length of the block.

        It is stopped as in a crash, so that it recovers from its log.
        """
        self._stop().check_returncode()
        yield
        self._start()

    def revive(self) -> bool:
        """Restart Chroma, and start PostgreSQL if it is down. True if it was.

        Chroma can hang once its disk has been full, so it starts afresh, as the manual advises.
        """
        self._stop_chroma()
        shutil.rmtree(self._vectors)
        self._start_chroma()
        if down := self._run("pg_ctl", "status").returncode != 0:
            self._start()
        return down

    def close(self) -> None:
        self._stop_chroma()
        self._stop()

    def _start_chroma(self) -> None:
        command = [str(Path(sys.executable).with_name("chroma")), "run", "--path", str(self._vectors)]
        command += ["--host", "127.0.0.1", "--port", str(self._chroma_port)]
        with self._chroma_log.open("ab") as log:
            self._chroma = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until_up(f"{self.variables['VETLOOP_CHROMA_URL']}/api/v2/heartbeat", self._chroma)

    def _stop_chroma(self) -> None:
        self._chroma.kill()
        self._chroma.wait()

    def _start(self) -> None:
        options = f"-p {self._port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "start", "-o", options).check_returncode()

    def _stop(self) -> subprocess.CompletedProcess[bytes]:
        return self._run("pg_ctl", "stop", "-m", "immediate")

    def _run(self, program: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = [_find(program), "-D", str(self._cluster), *arguments]
        with self._log.open("ab") as log:
            return subprocess.run(command, user=self._owner, cwd="/", stdout=log, stderr=log, check=False)


def _find(program: str) -> str:
    """The path of a PostgreSQL program. Debian keeps the server's programs off the PATH."""
    found = shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), default=None)
    return str(found or sys.exit(f"PostgreSQL's {program} is not installed."))
