"""How a route is declared: the types of its parameters give its permission and its body. For example:

    @router.post("/draft/release")
    def release_draft(caller: Reviewer, wanted: Release) -> Live: ...

The schema is made from the same types, so it cannot say anything else.
"""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers

from api.admission import OPEN, admit
from core.base.errors import InvalidError
from core.base.rights import Need
from core.base.workspace import Access

# Up to this size, parsing a body costs less than handing it to a thread.
_PARSED_INLINE_BYTES = 65_536


class Needs:
    """A route's permission, which any one of these needs meets. As a dependency, it gives the caller."""

    def __init__(self, *any_of: Need) -> None:
        self.any_of = any_of

    async def __call__(self, request: Request) -> Access:
        caller: Access = request.state.caller
        return caller


Reader = Annotated[Access, Depends(Needs("read"))]
Reviewer = Annotated[Access, Depends(Needs("review"))]
Sender = Annotated[Access, Depends(Needs("send"))]


class Route(APIRoute):
    """A route that admits the caller, and only then reads the body, as JSON whatever its content type.

    FastAPI alone would read it first, ignore it after `curl -d`, and let half a surrogate pair through.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.needs = () if path == OPEN else _needs_of(endpoint)
        # The empty requirement is for a server without sign-in, and for a person behind its proxy.
        keys: list[dict[str, list[Need]]] = [{"key": [need]} for need in self.needs]
        headers = [{"$ref": f"#/components/parameters/{name}"} for name in ("project", "actor")]
        admission = {"security": [*keys, {}], "parameters": headers} if self.needs else {}
        options["openapi_extra"] = admission | (options.get("openapi_extra") or {})
        super().__init__(path, endpoint, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_read(request: Request) -> Response:
            if self.needs:
                await admit(request, self.needs)
            if self.body_field:
                body, shape = await request.body(), self.body_field.field_info.annotation
                inline = len(body) <= _PARSED_INLINE_BYTES
                value = _parsed(body, shape) if inline else await run_in_threadpool(_parsed, body, shape)
                request = _Parsed(request, value)
            return await handle(request)

        return admit_and_read


Router = partial(APIRouter, route_class=Route)


class _Parsed(Request):
    """A request whose body FastAPI takes as it is given."""

    def __init__(self, request: Request, value: object) -> None:
        super().__init__(request.scope, request.receive)
        self._value = value

    @property
    def headers(self) -> Headers:
        headers = super().headers.mutablecopy()
        headers["content-type"] = "application/json"
        return headers

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> object:
        return self._value


def _needs_of(endpoint: Callable[..., Any]) -> tuple[Need, ...]:
    caller = get_type_hints(endpoint, include_extras=True).get("caller")
    for marker in getattr(caller, "__metadata__", ()):
        if isinstance(needs := getattr(marker, "dependency", None), Needs):
            return needs.any_of
    raise TypeError(f"The route {endpoint.__name__} needs a `caller` that says its permission.")


def _parsed(body: bytes, shape: Any) -> object:
    """The body as its model. A route that declares bytes reads them itself."""
    if not issubclass(shape, BaseModel):
        return body
    try:
        return shape.model_validate_json(body or b"{}")
    except ValidationError as error:
        raise InvalidError.of(error) from error
