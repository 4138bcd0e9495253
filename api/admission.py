"""Who is calling the API, and whether the route is open to them."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from api.errors import refusal
from core.base.errors import ForbiddenError, UnknownCallerError, VetloopError
from core.base.rights import Need
from core.base.workspace import DEFAULT_PROJECT, Access, Workspace
from core.team import keys, people
from core.team.sign_in import configured_sign_in

OPEN = "/health"
PROJECT_HEADER = "x-vetloop-project"


class Identify:
    """Middleware that finds out who is calling.

    It comes before routing, so that a stranger learns of no route.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].removeprefix(scope.get("root_path", "")) != OPEN:
            request = Request(scope)
            try:
                request.state.access = await _access_for(request)
            except VetloopError as error:
                await refusal(request, error)(scope, receive, send)
                return
        await self._app(scope, receive, send)


async def admit(request: Request, any_of: Sequence[Need]) -> None:
    """Refuse a caller who meets none of a route's needs, and keep the others' access on the request."""
    access: Access = request.state.access
    # A person's role is in the database.
    rights = access.given or await run_in_threadpool(access.rights)
    need = next((need for need in any_of if need in rights.needs), any_of[-1])
    request.state.caller = replace(access, given=rights).admitted_to(need)


async def _access_for(request: Request) -> Access:
    workspace: Workspace = request.app.state.workspace
    sign_in = configured_sign_in()
    project = _name_in(request, PROJECT_HEADER)
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    # The guard has dropped this header unless the proxy sent it.
    person = _name_in(request, sign_in.proxy_header, quoted=False) if sign_in.proxy_header else ""
    # A proxy may pass on a bearer token of its own.
    if scheme.lower() == "bearer" and (keys.looks_like_key(secret.strip()) or not person):
        access = await run_in_threadpool(keys.access_with, workspace, secret.strip())
        if project not in ("", access.project):
            raise ForbiddenError(f"This key belongs to the project {access.project}, not to {project}.")
        return access
    if person:
        return people.access_as(workspace, project or DEFAULT_PROJECT, person)
    if sign_in.method:
        raise UnknownCallerError("Send an API key, in the header Authorization: Bearer KEY.")
    return workspace.access(project or DEFAULT_PROJECT, _name_in(request, "x-vetloop-actor") or "api")


def _name_in(request: Request, header: str, *, quoted: bool = True) -> str:
    """The name in a header, decoded.

    Headers carry only Latin-1, so other names come percent-encoded, or as raw UTF-8.
    """
    raw = request.headers.get(header, "").encode("latin-1")
    return (unquote(raw) if quoted else raw.decode(errors="replace")).strip()
