"""The ways in which a model call can fail. None of them is ever an answer."""

from typing import Literal

from core.base.errors import UnavailableError

Kind = Literal[
    "no endpoint",
    "budget spent",
    "wrong key",
    "not found",
    "unreachable",
    "rate limit",
    "server error",
    "rejected",
    "timeout",
    "refusal",
    "cut off",
    "bad JSON",
    "off scale",
    "wrong shape",
]
_SAME_FOR_EVERY_CALL = {"no endpoint", "budget spent", "wrong key", "not found", "unreachable"}


class ModelError(UnavailableError):
    """A model call that gave no answer. Its message never holds the key."""

    code = "model_unavailable"

    def __init__(self, kind: Kind, message: str, *, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after_s = retry_after_s

    @property
    def stops_batch(self) -> bool:
        """Whether the next request would fail in the same way."""
        return self.kind in _SAME_FOR_EVERY_CALL
