"""What a trial's runner asks of the server. Unlike the client, it raises when that fails."""

import time
from collections.abc import Mapping
from typing import Any, Protocol
from urllib.parse import urlencode

import httpx

from vetloop_sdk.attempts import TrialError
from vetloop_sdk.connection import Connection, explain
from vetloop_sdk.values import encode

TIMEOUT_S = 300.0  # The first call for guidance may load the embedding model.
BACKOFF_S = (0.5, 2.0, 5.0)


class TrialServer(Protocol):
    """The server, as a trial's runner needs it. Each method returns the JSON of one route."""

    def open(self, plan: Mapping[str, Any], /) -> Any: ...

    def open_trials(self) -> Any: ...

    def status(self, trial: int, /) -> Any: ...

    def tables(self, trial: int, /) -> Any: ...

    def assignments(self, trial: int, arm: str | None, after: int, /) -> Any: ...

    def guidance(self, request: Mapping[str, Any], /) -> Any: ...

    def submit(self, trial: int, submission: Mapping[str, Any], /) -> Any: ...


class LearningServer(TrialServer, Protocol):
    """The server, as the runner of a set of remedies needs it."""

    def start_set(self, plan: Mapping[str, Any], /) -> Any: ...

    def advance_set(self, number: int, /) -> Any: ...


class HttpServer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def open(self, plan: Mapping[str, Any]) -> Any:
        # Never repeated, since each opening counts as a use of the case set.
        return self._call("trials", plan, pauses=())

    def open_trials(self) -> Any:
        return self._call("trials?state=open")

    def status(self, trial: int) -> Any:
        return self._call(f"trials/{trial}")

    def tables(self, trial: int) -> Any:
        return self._call(f"trials/{trial}/tables")

    def assignments(self, trial: int, arm: str | None, after: int) -> Any:
        query = urlencode({"after": after} | ({"arm": arm} if arm else {}))
        return self._call(f"trials/{trial}/assignments?{query}")

    def guidance(self, request: Mapping[str, Any]) -> Any:
        return self._call("guidance", request)

    def submit(self, trial: int, submission: Mapping[str, Any]) -> Any:
        return self._call(f"trials/{trial}/runs", submission)

    def start_set(self, plan: Mapping[str, Any]) -> Any:
        return self._call("remedy-sets", plan)

    def advance_set(self, number: int) -> Any:
        return self._call(f"remedy-sets/{number}/advance", {})

    def _call(
        self, route: str, body: Mapping[str, Any] | None = None, pauses: tuple[float, ...] = BACKOFF_S
    ) -> Any:
        connection = self._connection
        for pause in (0, *pauses):
            time.sleep(pause)
            try:
                if body is None:
                    response = connection.get(route, TIMEOUT_S)
                else:
                    response = connection.post(route, encode(body), TIMEOUT_S)
            except httpx.TransportError as error:
                problem = f"Vetloop cannot be reached: {error}"
                continue
            if response.is_success:
                return response.json()
            problem = explain(response)
            if not response.is_server_error:
                break
        raise TrialError(problem)
