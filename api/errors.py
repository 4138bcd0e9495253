"""The engine's errors as HTTP replies, each with one sentence in `detail`."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from core.base.errors import ConflictError, NotFoundError, TooLargeError, UnavailableError, VetloopError

_STATUSES = {NotFoundError: 404, ConflictError: 409, TooLargeError: 413, UnavailableError: 503}


def status_of(error: VetloopError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def install(api: FastAPI) -> None:
    @api.exception_handler(VetloopError)
    async def refused(_request: Request, error: VetloopError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, status_of(error))

    # The stock reply echoes the input, and itself fails on NaN.
    @api.exception_handler(RequestValidationError)
    async def malformed(_request: Request, error: RequestValidationError) -> JSONResponse:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:3]]
        return JSONResponse({"detail": "; ".join(faults)}, 422)
