"""Reading a project's runs and scores back. Unlike recording, it waits, and raises if the server refuses."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any
from urllib.parse import urlencode

import httpx

from vetloop_sdk.connection import Connection, explain

TIMEOUT_S = 120.0
PAGE_SIZE = 500


class ReadError(ConnectionError):
    """The server could not be reached, or refused. `code` is its error code, if it gave one."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


def read_all(connection: Connection, route: str, filters: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Every item of a paged list. A page is fetched when the iteration reaches it."""
    query = {name: _in_query(value) for name, value in filters.items() if value is not None}
    query["limit"] = PAGE_SIZE
    while True:
        page = _get(connection, f"{route}?{urlencode(query)}")
        yield from page["items"]
        if page["next"] is None:
            return
        query["cursor"] = page["next"]


def _get(connection: Connection, route: str) -> Any:
    try:
        response = connection.get(route, TIMEOUT_S)
    except httpx.HTTPError as error:
        raise ReadError(f"Vetloop cannot be reached: {error}") from error
    if response.status_code != 200:
        from_vetloop = response.headers.get("content-type") == "application/json"
        raise ReadError(explain(response), response.json().get("code") if from_vetloop else None)
    return response.json()


def _in_query(value: object) -> object:
    return value.isoformat() if isinstance(value, date) else value
