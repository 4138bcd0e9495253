"""Failures that a user can mend. Their messages are written to be shown as they are."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

# Programs rely on these, so none is ever renamed. docs/reference/api.md says what each means.
Code = Literal[
    "invalid",
    "invalid_json",
    "invalid_field",
    "invalid_encoding",
    "invalid_parameter",
    "reason_required",
    "wrong_guidance",
    "nothing_stored",
    "unauthenticated",
    "forbidden",
    "foreign_origin",
    "person_required",
    "not_found",
    "no_such_route",
    "method_not_allowed",
    "conflict",
    "stale",
    "wrong_status",
    "confirmation_required",
    "concealed",
    "too_large",
    "unavailable",
    "storage_unavailable",
    "model_unavailable",
    "failed",
]
_FAULTS_NAMED = 3


class VetloopError(Exception):
    """The request cannot be carried out, and the message says why. `code` says it to a program."""

    code: Code = "failed"

    def __init__(self, *args: object, code: Code | None = None, fields: Sequence[str] = ()) -> None:
        super().__init__(*args)
        self.code = code or self.code
        self.fields = fields


class InvalidError(VetloopError):
    """The input is malformed or makes no sense."""

    code = "invalid"

    @classmethod
    def of(cls, error: ValidationError) -> Self:
        """The error that names the fields which a model refused."""
        faults = error.errors()[:_FAULTS_NAMED]
        code: Code = "invalid_json" if faults[0]["type"] == "json_invalid" else "invalid_field"
        return cls(explain(error), code=code, fields=[_field_of(fault) for fault in faults if fault["loc"]])


class UnknownCallerError(VetloopError):
    """The caller gave no credentials, or wrong ones."""

    code = "unauthenticated"


class ForbiddenError(VetloopError):
    """The caller's role or key does not allow it."""

    code = "forbidden"


class NotFoundError(VetloopError):
    """The thing asked for does not exist in this project."""

    code = "not_found"


class ConflictError(VetloopError):
    """The request contradicts what is stored, or someone else acted first."""

    code = "conflict"


class TooLargeError(VetloopError):
    """The input is past a stated limit."""

    code = "too_large"


class UnavailableError(VetloopError):
    """Something that Vetloop depends on, such as a model, cannot be reached."""

    code: Code = "unavailable"


class StorageError(UnavailableError):
    """The database is away, busy or full. It says nothing about the request, which can be made again."""

    code = "storage_unavailable"


class BusyError(StorageError):
    """Other work kept the database for as long as this request could wait."""


def explain(error: ValidationError) -> str:
    """Name the first few faulty fields, on one line."""
    faults = []
    for fault in error.errors()[:_FAULTS_NAMED]:
        field = _field_of(fault)
        message = fault["msg"].removeprefix("Value error, ")
        faults.append(f"{field}: {message}" if field else message)
    return "; ".join(faults)


def _field_of(fault: ErrorDetails) -> str:
    return ".".join(str(part) for part in fault["loc"])
