"""Tools, their contracts, and the classes of their failures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from vetloop_sdk.recording import ErrorKind, describe


class ToolError(Exception):
    """A tool's failure, with its class. Raise it from a tool to say how the failure should be handled."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Contract:
    """A tool's name, arguments and rules of use.

    `requires` names tools that must have succeeded first. `fallback` takes the same arguments.
    """

    name: str
    arguments: type[BaseModel]
    returns: str = ""
    use_when: str = ""
    avoid_when: str = ""
    example: Mapping[str, Any] | None = None
    requires: tuple[str, ...] = ()
    fallback: str | None = None
    side_effects: bool = False

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()

    @cached_property
    def description(self) -> str:
        """The contract as the model reads it."""
        fields = {field.alias or name: field for name, field in self.arguments.model_fields.items()}
        parts = {
            "Returns": self.returns,
            "Use when": self.use_when,
            "Not when": self.avoid_when,
            "Arguments": "; ".join(f"{k}: {f.description}" for k, f in fields.items() if f.description),
            "Example": self.example and dict(self.example),
            "Call first": ", ".join(self.requires),
        }
        lines = [f"  {title}: {text}" for title, text in parts.items() if text]
        return "\n".join([f"{self.name}({', '.join(fields)})", *lines])

    def validate(self, arguments: Any) -> BaseModel:
        try:
            return self.arguments.model_validate(arguments, extra="forbid")
        except ValidationError as error:
            raise ToolError("arguments", summarize(error)) from error

    def gaps(self) -> list[str]:
        """What the description lacks. Empty when it is complete."""
        texts = {"what it returns": self.returns, "when to use it": self.use_when}
        texts["when not to use it"] = self.avoid_when
        texts |= {f"what `{k}` means": f.description or "" for k, f in self.arguments.model_fields.items()}
        gaps = [gap for gap, text in texts.items() if not text.strip()]
        if self.example is None:
            return [*gaps, "an example"]
        try:
            self.validate(self.example)
        except ToolError as error:
            gaps.append(f"a valid example ({error})")
        return gaps


class Tool(Protocol):
    @property
    def contract(self) -> Contract: ...

    def __call__(self, arguments: Any, /) -> Any:
        """Do the work, given a validated instance of the contract's `arguments`."""


@dataclass(frozen=True)
class FunctionTool:
    contract: Contract
    function: Callable[[Any], Any]

    def __call__(self, arguments: Any, /) -> Any:
        return self.function(arguments)


def classify(error: Exception) -> ToolError:
    """Class any exception. HTTP clients' errors are classed by their response's status."""
    if isinstance(error, ToolError):
        return error
    status = getattr(getattr(error, "response", None), "status_code", None)
    # HTTP clients do not derive their network errors from the built-in ones.
    network = any(word in cls.__name__ for cls in type(error).__mro__ for word in ("Timeout", "Connect"))
    kind: ErrorKind = "unavailable"
    if isinstance(error, PermissionError) or status in (401, 403):
        kind = "permission"
    elif network or status in (408, 429, 502, 503, 504):
        kind = "transient"
    elif isinstance(error, ValueError | LookupError) or status in (400, 404, 422):
        kind = "arguments"
    return ToolError(kind, describe(error) or "")


def summarize(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'value'}: {e['msg']}" for e in error.errors())
