"""Streamlit's own routes know nothing of sign-in. These two wrappers close them, and keep a deep link."""

import re
from http import HTTPStatus
from urllib.parse import quote, unquote

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from core.team.sign_in import SignIn
from pages.widgets.visitor import FAILURE_COOKIE

_UPLOADS = "/_stcore/upload_file/"
_PRIVATE = ("/media/", _UPLOADS, "/_stcore/metrics")
_IDENTITY_COOKIE = re.compile(r"_streamlit_user(_\d+)?")
# A cookie that is being cleared has an empty value.
_GRANTED = re.compile('_streamlit_user=(?!""|;)')
_RETURN_COOKIE = "vetloop_return"
_TIME_TO_SIGN_IN_S = 900
_TIME_TO_READ_S = 60


class OfferedFilesOnly:
    """Middleware that opens a download or an upload only to the visitor whose page offered it.

    It does so only while that page is open. The page has checked their role by then. Streamlit alone would
    serve anyone who had the address.
    """

    def __init__(self, app: ASGIApp, sign_in: SignIn) -> None:
        self._app = app
        self._sign_in = sign_in
        self._open_pages: dict[object, tuple[str, set[str]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") == "/auth/logout":
            # The visitor's other tabs are still open, and a copy of the cookie could fetch what they offered.
            for known, paths in self._open_pages.values():
                if known == self._credential(scope):
                    paths.clear()
        if scope["type"] == "websocket":
            await self._watch(scope, receive, send)
        elif scope["type"] == "http" and scope["path"].startswith(_PRIVATE) and not self._was_offered(scope):
            why = "This file is only for the person whose page offered it. Open that page, and try again."
            await PlainTextResponse(why, 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _watch(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered: set[str] = set()

        async def noting(message: Message) -> None:
            if message.get("bytes") and (path := _offer_in(ForwardMsg.FromString(message["bytes"]))):
                offered.add(path)
            await send(message)

        self._open_pages[noting] = self._credential(scope), offered
        try:
            await self._app(scope, receive, noting)
        finally:
            del self._open_pages[noting]

    def _was_offered(self, scope: Scope) -> bool:
        path, shown = (
            _UPLOADS if scope["path"].startswith(_UPLOADS) else scope["path"],
            self._credential(scope),
        )
        return bool(shown) and any(
            known == shown and path in paths for known, paths in self._open_pages.values()
        )

    def _credential(self, scope: Scope) -> str:
        """The visitor's credential: the proxy's header, or else the identity cookies.

        It needs no checking here: a page offers nothing for one that is false.
        """
        visit = HTTPConnection(scope)
        if self._sign_in.proxy_header:
            return visit.headers.get(self._sign_in.proxy_header, "")
        return "".join(
            value for name, value in sorted(visit.cookies.items()) if _IDENTITY_COOKIE.fullmatch(name)
        )


def _offer_in(message: ForwardMsg) -> str:
    element = message.delta.new_element
    if element.HasField("file_uploader"):
        return _UPLOADS
    return element.download_button.url or message.backend_operation_response.deferred_file.url


class KeepDeepLink:
    """Middleware that sends a visitor back to where they began, with word of a sign-in that failed.

    `st.login` alone ends on the home page, and tells only the log of a failure.
    """

    def __init__(self, app: ASGIApp, sign_in: SignIn) -> None:
        self._app = app
        self._home = f"{sign_in.origin}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in ("/auth/login", "/oauth2callback"):
            await self._app(scope, receive, send)
            return
        visit = HTTPConnection(scope)
        came_from = visit.headers.get("referer", "")

        async def redirecting(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"] == "/auth/login" and message["status"] >= HTTPStatus.BAD_REQUEST:
                    message["status"], headers["location"] = HTTPStatus.FOUND, self._own(came_from)
                    headers.append("set-cookie", _cookie(FAILURE_COOKIE, "unreachable", _TIME_TO_READ_S))
                elif scope["path"] == "/auth/login":
                    headers.append("set-cookie", _cookie(_RETURN_COOKIE, came_from, _TIME_TO_SIGN_IN_S))
                else:
                    signed_in = any(_GRANTED.match(one) for one in headers.getlist("set-cookie"))
                    failure = "" if signed_in else "refused" if "error" in visit.query_params else "failed"
                    headers.append(
                        "set-cookie", _cookie(FAILURE_COOKIE, failure, _TIME_TO_READ_S * bool(failure))
                    )
                    headers.append("set-cookie", _cookie(_RETURN_COOKIE, "", 0))
                    headers["location"] = self._own(unquote(visit.cookies.get(_RETURN_COOKIE, "")))
            await send(message)

        await self._app(scope, receive, redirecting)

    def _own(self, link: str) -> str:
        return link if link.startswith(self._home) and link.isascii() and link.isprintable() else self._home


def _cookie(name: str, value: str, seconds: int) -> str:
    return f"{name}={quote(value, safe='')}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax"
