"""Keeps other sites' pages in the user's browser away, and believes a proxy's header only from the proxy."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from api.errors import Refusal
from core.team.sign_in import SignIn

# In a frame, another site could lead a reviewer to click. The referrer carries a deep link through sign-in.
_PAGE_HEADERS = {"content-security-policy": "frame-ancestors 'self'", "referrer-policy": "same-origin"}


class Guard:
    """Middleware that refuses a request with a foreign Host or Origin.

    A foreign Host is a name that was pointed at this machine; a foreign Origin is another site's page.
    """

    def __init__(self, app: ASGIApp, sign_in: SignIn) -> None:
        self._app = app
        self._sign_in = sign_in
        self._public_name = urlsplit(sign_in.origin).hostname if sign_in.origin else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers, for_api = Headers(scope=scope), scope["path"].startswith("/v1/")
        host = headers.get("host", "")
        is_local = _is_loopback(_name_of(host))
        own_name = is_local or _name_of(host) == self._public_name
        own_origins = (None, self._sign_in.origin, f"http://{host}" if is_local else None)
        # Agents may use any name of this machine, once they have to show a key.
        if headers.get("origin") in own_origins and (own_name or (for_api and self._sign_in.method)):
            self._drop_false_identity(scope, own_name)
            await self._app(scope, receive, send if for_api else _with_page_headers(send))
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            where = self._sign_in.origin or "127.0.0.1 or localhost"
            detail = f"Vetloop answers only at {where}, and not to pages of other sites."
            await Refusal(code="foreign_origin", detail=detail).reply(403)(scope, receive, send)

    def _drop_false_identity(self, scope: Scope, own_name: bool) -> None:
        if header := self._sign_in.proxy_header:
            headers, peer = MutableHeaders(scope=scope), scope.get("client")
            # Of two values, one may be the visitor's own.
            if not (
                own_name and peer and self._sign_in.is_proxy(peer[0]) and len(headers.getlist(header)) == 1
            ):
                del headers[header]


def _name_of(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _with_page_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(_PAGE_HEADERS)
        await send(message)

    return sending
