"""The engine's errors as HTTP replies, each with a stable `code` and one sentence in `detail`."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from api import otlp
from core.base import errors
from core.base.errors import Code, VetloopError

_STATUSES = {
    errors.UnknownCallerError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.UnavailableError: 503,
}
_RETRY_AFTER_S = 2
_ROUTING_CODES: dict[int, Code] = {404: "no_such_route", 405: "method_not_allowed"}


class Refusal(BaseModel):
    """Why a request was refused. Programs read `code` and `fields`; the words of `detail` may change."""

    code: str
    detail: str
    fields: list[str] = []

    def reply(self, status: int) -> Response:
        return JSONResponse(self.model_dump(), status)


def refusal(request: Request, error: VetloopError) -> Response:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    if request.scope["path"].removeprefix(request.scope.get("root_path", "")) in otlp.PATHS:
        reply = otlp.refusal(request, str(error), status)
    else:
        reply = Refusal(code=error.code, detail=str(error), fields=list(error.fields)).reply(status)
    if status == 401:
        reply.headers["www-authenticate"] = "Bearer"
    elif status == 503:
        reply.headers["retry-after"] = str(_RETRY_AFTER_S)
    return reply


def install(api: FastAPI) -> None:
    @api.exception_handler(VetloopError)
    async def refused(request: Request, error: VetloopError) -> Response:
        return refusal(request, error)

    # The stock reply echoes the input, and itself fails on NaN.
    @api.exception_handler(RequestValidationError)
    async def malformed(_request: Request, error: RequestValidationError) -> Response:
        faults = error.errors()[:3]
        detail = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults)
        fields = [str(fault["loc"][-1]) for fault in faults]
        return Refusal(code="invalid_parameter", detail=detail, fields=fields).reply(422)

    @api.exception_handler(HTTPException)
    async def unrouted(_request: Request, error: HTTPException) -> Response:
        code = _ROUTING_CODES.get(error.status_code, "invalid")
        reply = Refusal(code=code, detail=error.detail).reply(error.status_code)
        reply.headers.update(error.headers or {})
        return reply
