"""Records that were queued before the agent had its key. They wait in the folder of their project's name."""

import json
import logging
import time
from pathlib import Path
from typing import Any

import filelock

from vetloop_sdk.connection import Connection, explain
from vetloop_sdk.spool import Spool, folder_name

log = logging.getLogger("vetloop_sdk")

ASK_TIMEOUT_S = 10.0


class Keyless:
    """Moves into a key's own spool the records that are for its project and tenant, and no others."""

    def __init__(self, own: Spool, connection: Connection, url: str, project: str | None) -> None:
        self._own, self._connection, self._url, self._project = own, connection, url, project
        self._caller: dict[str, Any] | None = None
        self._warned: set[Path] = set()

    def adopt(self) -> bool:
        """False if it has to be tried again, as another process is busy with them. Raises in an outage."""
        folders = [self._folder(self._project)] if self._project else self._own.folder.parent.glob("*")
        if not any(map(self._holds_any, folders)) or not (caller := self._ask()):
            return True
        if self._holds_any(folder := self._folder(caller["project"])):
            try:
                self._take(Spool(folder, 0), caller["tenant"])
            except filelock.Timeout:
                return False
            except OSError as error:  # This must not hold up the key's own records.
                log.warning("The records in %s cannot be moved: %s", folder, error)
                return True
            if caller["tenant"]:
                self._warn(folder, f"do not name this key's tenant, {caller['tenant']}")
        if not self._project and caller["project"] != "default":
            self._warn(self._folder("default"), f"are for the project default, not {caller['project']}")
        return True

    def _folder(self, project: str) -> Path:
        return self._own.folder.with_name(folder_name(self._url, project))

    def _holds_any(self, folder: Path) -> bool:
        return folder != self._own.folder and Spool(folder, 0).holds_any(time.time_ns())

    def _ask(self) -> dict[str, Any] | None:
        """The key's project and tenant, which only the server knows. None if it does not say."""
        if self._caller is None:
            response = self._connection.get("caller", ASK_TIMEOUT_S)
            if response.status_code in (429, 502, 503, 504):
                raise ConnectionError(explain(response))
            if response.status_code == 200 and "json" in response.headers.get("content-type", ""):
                self._caller = response.json()
        return self._caller

    def _take(self, spool: Spool, tenant: str | None) -> None:
        with spool.lock():
            runs, scores = spool.waiting("runs"), spool.waiting("scores")
            if tenant:
                runs, scores = _of_tenant(tenant, runs, scores)
            for record in runs + scores:
                self._own.take(record)

    def _warn(self, folder: Path, why: str) -> None:
        if folder not in self._warned and self._holds_any(folder):
            self._warned.add(folder)
            log.warning("Records that were queued without a key wait in %s, since they %s", folder, why)


def _of_tenant(tenant: str, runs: list[Path], scores: list[Path]) -> tuple[list[Path], list[Path]]:
    """The runs that name the tenant, and their scores. The server would give any other run this tenant."""
    own = {path: run for path in runs if (run := _read(path)).get("tenant") == tenant}
    names = {
        (name, str(run[field]))
        for run in own.values()
        for name, field in (("run_id", "id"), ("conversation_id", "conversation_id"))
        if field in run
    }

    def is_own(score: dict[str, Any]) -> bool:
        name = "run_id" if "run_id" in score else "conversation_id"
        return (name, str(score.get(name))) in names

    return list(own), [path for path in scores if is_own(_read(path))]


def _read(record: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(record.read_bytes()))
    except (ValueError, TypeError):  # A crash of the machine may leave an empty file.
        return {}
