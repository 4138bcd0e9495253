"""The middleware that bounds the size of bodies, each and all together, and unpacks gzip and deflate."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from core.base.errors import InvalidError, TooLargeError, UnavailableError
from core.runs.limits import MAX_BODY_BYTES, MAX_BYTES_IN_FLIGHT, MEGABYTE

# A body up to this size is always read, so that guidance and a reviewer's calls are never turned away.
_SMALL_BYTES = MEGABYTE // 4
# A sender that stalls must not keep the room that it was given.
_SILENCE_S = 60

# Asks for room for a body that has turned out to be this large.
Claim = Callable[[int], None]


class BoundedBodies:
    """Middleware that gives a route the whole, plain body.

    Nothing is read until the route asks, after admission. Its room is freed once the route has answered.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._in_flight: dict[object, int] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        read, request = scope["type"] != "http", object()

        async def whole() -> Message:
            nonlocal read
            if read:
                return await receive()
            read = True
            body = await _plain_body(
                Request(scope, partial(_in_time, receive)), partial(self._claim, request)
            )
            return {"type": "http.request", "body": body}

        try:
            await self._app(scope, whole, send)
        finally:
            self._in_flight.pop(request, None)

    def _claim(self, request: object, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise TooLargeError(
                f"The body is over {MAX_BODY_BYTES // MEGABYTE} MB. Send it in smaller batches."
            )
        if size > self._in_flight.get(request, _SMALL_BYTES):
            self._in_flight.pop(request, None)
            if size + sum(self._in_flight.values()) > MAX_BYTES_IN_FLIGHT:
                raise UnavailableError(
                    "The server is busy with other large requests. Send this again in a moment."
                )
            self._in_flight[request] = size


async def _in_time(receive: Receive) -> Message:
    async with asyncio.timeout(_SILENCE_S):
        return await receive()


async def _plain_body(request: Request, claim: Claim) -> bytes:
    claim(int(request.headers.get("content-length", 0)))
    received = io.BytesIO()
    try:
        async for chunk in request.stream():
            claim(received.tell() + len(chunk))
            received.write(chunk)
    except (ClientDisconnect, TimeoutError):
        raise InvalidError("The sender hung up or fell silent before the body was whole.") from None
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return received.getvalue()
    if encoding not in ("gzip", "deflate"):
        raise InvalidError(
            "Send the body plain, or with Content-Encoding: gzip or deflate.", code="invalid_encoding"
        )
    received.seek(0)
    read, plain = (
        gzip.GzipFile(fileobj=received).read if encoding == "gzip" else _inflater(received),
        io.BytesIO(),
    )
    try:
        while True:
            plain.write(part := await run_in_threadpool(read, MEGABYTE))
            claim(plain.tell())
            if len(part) < MEGABYTE:
                return plain.getvalue()
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidError(f"The body is not valid {encoding}: {error}", code="invalid_encoding") from error


def _inflater(packed: io.BytesIO) -> Callable[[int], bytes]:
    """A function that reads so many bytes of a deflate stream, or fewer at its end."""
    unpacker = zlib.decompressobj()

    def read(size: int) -> bytes:
        part = unpacker.decompress(unpacker.unconsumed_tail or packed.read(), size)
        if len(part) < size and not unpacker.eof:
            raise EOFError("it is cut short.")
        return part

    return read
