"""Keeps other web pages in the user's browser away from a server that has no sign-in."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_LOOPBACK = {"127.0.0.1", "localhost", "::1"}


class LoopbackOnly:
    """A foreign Host is a name that was pointed at this machine; a foreign Origin is another site's page."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            detail = "Vetloop answers only at 127.0.0.1 or localhost, and not to pages of other sites."
            await JSONResponse({"detail": detail}, 403)(scope, receive, send)


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        return False
    return name in _LOOPBACK and headers.get("origin") in (None, f"http://{host}")
