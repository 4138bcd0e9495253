"""Empties the spool in the background. A record leaves the disk only once the server has it."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
import httpx

from vetloop_sdk.connection import Connection, explain
from vetloop_sdk.keyless import Keyless
from vetloop_sdk.spool import KINDS, Kind, Spool

log = logging.getLogger("vetloop_sdk")

BATCH_RECORDS = 200
BATCH_BYTES = 4_000_000
SEND_TIMEOUT_S = 30.0
IDLE_S = 2.0
MEASURE_EVERY_S = 30.0
FIRST_BACKOFF_S = 0.25
MAX_BACKOFF_S = 15.0
ATTEMPTS_ON_SERVER_ERROR = 10
# Any other failure (401, 404, 429, 503 ...) says nothing about the records, which go on waiting.
ABOUT_THE_RECORDS = (400, 409, 413, 422, 500)


class ServerAwayError(Exception):
    """The server cannot take records now."""


class Sender:
    def __init__(self, spool: Spool, connection: Connection, keyless: Keyless | None = None) -> None:
        self._spool = spool
        self._connection = connection
        self._keyless = keyless
        self._adopting = keyless is not None
        self._stopped = False
        self._unreachable = False
        self._start()

    def _start(self) -> None:
        self._pid = os.getpid()
        self._wake = threading.Event()
        self._backoff = 0.0
        thread = threading.Thread(target=self._work, name="vetloop-sender", daemon=True)
        thread.start()
        self._thread = thread  # Only one that has started can be joined.

    def notify(self) -> None:
        """Send soon, unless the server is being given a rest."""
        if self._pid != os.getpid():  # Threads do not survive a fork.
            self._start()
        if not self._backoff:
            self._wake.set()

    def flush(self, timeout: float, *, wait_for_server: bool) -> bool:
        """Wait for the records queued so far. Later ones, from other threads or processes, do not count."""
        deadline, now = time.monotonic() + timeout, time.time_ns()
        self._unreachable = False
        self._backoff = min(self._backoff, FIRST_BACKOFF_S)
        self._wake.set()
        while self._adopting or self._spool.holds_any(now):
            if self._stopped or time.monotonic() >= deadline or (self._unreachable and not wait_for_server):
                return False
            self.notify()
            time.sleep(0.01)
        return True

    def stop(self, timeout: float = 0) -> None:
        """Wait at most `timeout` for the batch under way. If that is cut off, it is sent again later."""
        self._stopped = True
        self._wake.set()
        self._thread.join(min(timeout, SEND_TIMEOUT_S))

    def _work(self) -> None:
        measure_at, adopt = 0.0, True
        while not self._stopped:
            try:
                if time.monotonic() >= measure_at:
                    measure_at = time.monotonic() + MEASURE_EVERY_S
                    self._spool.measure()
                    # A process without the key may still be queueing.
                    adopt = True
                if self._keyless and adopt:
                    self._adopting = adopt = not self._keyless.adopt()
                self._send_waiting()
                self._backoff = 0.0
            except filelock.Timeout:
                time.sleep(0.05)  # Another process is sending, and takes our records along.
            except Exception as error:  # This thread must outlive whatever the network or the disk does.
                self._unreachable = isinstance(error, httpx.ConnectError)
                if not self._backoff:
                    log.warning("Cannot send to Vetloop (%s). Records wait in %s", error, self._spool.folder)
                self._backoff = min(MAX_BACKOFF_S, self._backoff * 2 or FIRST_BACKOFF_S)
            self._wake.wait(self._backoff or IDLE_S)
            self._wake.clear()
        self._connection.close()

    def _send_waiting(self) -> None:
        if not self._spool.holds_any(time.time_ns()):
            return
        with self._spool.lock():
            for kind in KINDS:
                for batch in _batches(self._spool.waiting(kind)):
                    if not self._stopped:
                        self._send(kind, batch)

    def _send(self, kind: Kind, batch: list[Path]) -> None:
        body = b"[" + b",".join(record.read_bytes() for record in batch) + b"]"
        response = self._connection.post(kind, body, SEND_TIMEOUT_S)
        rejected = _rejected(response)
        if rejected is None and response.status_code not in ABOUT_THE_RECORDS:
            raise ServerAwayError(explain(response))
        for warning in response.json().get("warnings", ()) if rejected is not None else ():
            log.warning("Vetloop says: %s", warning)
        blamed = _by_position(rejected, len(batch))
        if blamed is not None:
            for position, record in enumerate(batch, start=1):
                if position in blamed:
                    self._spool.set_aside(record, blamed[position])
                else:
                    self._spool.remove(record)
        elif len(batch) > 1:  # Halve it to find the record at fault. Ids make sending again harmless.
            self._send(kind, batch[: len(batch) // 2])
            self._send(kind, batch[len(batch) // 2 :])
        elif response.status_code == 500:
            self._spool.postpone(batch[0], explain(response), ATTEMPTS_ON_SERVER_ERROR)
            raise ServerAwayError(explain(response))
        else:
            self._spool.set_aside(batch[0], rejected[0][1] if rejected else explain(response))


def _batches(records: list[Path]) -> Iterator[list[Path]]:
    batch: list[Path] = []
    total = 0
    for record in records:
        size = record.stat().st_size
        if batch and (len(batch) == BATCH_RECORDS or total + size > BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(record)
        total += size
    if batch:
        yield batch


def _rejected(response: httpx.Response) -> list[tuple[str, str]] | None:
    """Where and why records were rejected, from a receipt.

    None if this is no receipt, such as a proxy's sign-in page.
    """
    try:
        rejected = [(str(entry["where"]), str(entry["why"])) for entry in response.json()["rejected"]]
    except (ValueError, KeyError, TypeError):
        return None
    return rejected if response.status_code == 200 or (response.status_code == 422 and rejected) else None


def _by_position(rejected: list[tuple[str, str]] | None, size: int) -> dict[int, str] | None:
    """The reason for each refused record, or None if the receipt does not say which they are."""
    if rejected is None:
        return None
    blamed = {}
    for where, why in rejected:
        match = re.search(r"record (\d+)", where)
        if not match or not 1 <= int(match[1]) <= size:
            return None
        blamed[int(match[1])] = why
    return blamed
