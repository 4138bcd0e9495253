"""The arguments of a call to a tool, as a model gives them and a trace records them."""

import inspect
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from vetloop_sdk.values import number, plain

# What Pydantic AI, the OpenAI Agents SDK, LangChain, LangGraph and MCP hand a tool beside the model's values.
_CONTEXT_TYPE = re.compile(
    r"\b(?:RunContext\w*|ToolContext|(?:Tool)?Runtime|RunnableConfig|Injected[A-Z]\w*|\w*CallbackManager\w*"
    r"|fastmcp[\w.]*Context)\b"
)


@dataclass(frozen=True)
class Arguments:
    """A call's arguments by name: those `given`, and the `whole` with defaults. `context` were left out."""

    given: dict[str, Any]
    whole: dict[str, Any]
    context: frozenset[str]

    @classmethod
    def of(cls, signature: inspect.Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Self:
        bound = signature.bind(*args, **kwargs)
        passed = set(bound.arguments)
        bound.apply_defaults()
        given, whole, context = {}, {}, set()
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            for key, item in value.items() if parameter.kind is parameter.VAR_KEYWORD else [(name, value)]:
                if _is_context(key, parameter.annotation, item):
                    context.add(key)
                elif name in passed:
                    given[key] = whole[key] = plain(item)
                elif parameter.kind is not parameter.VAR_POSITIONAL:
                    whole[key] = plain(item)
        return cls(given, whole, frozenset(context))

    def are(self, recorded: Any) -> bool:
        """Whether a recorded input is of this call. It may lack defaults, or the only argument's name."""
        recorded = _comparable({} if recorded in (None, "") else recorded)
        given, whole = _comparable(self.given), _comparable(self.whole)
        if any(len(form) == 1 and recorded in form.values() for form in (given, whole)):
            return True
        if not isinstance(recorded, dict):
            return False
        named = {name: value for name, value in recorded.items() if name not in self.context}
        return bool(named.keys() >= given.keys() and whole | named == whole)


def _is_context(name: str, annotation: Any, value: Any) -> bool:
    if name in ("self", "cls") or (name == "config" and isinstance(value, dict) and "configurable" in value):
        return True
    return any(_CONTEXT_TYPE.search(str(kind)) for kind in (annotation, *type(value).__mro__))


def _comparable(value: Any) -> Any:
    """A model's "7" is the function's 7, and its JSON text is an object. A null is as good as absent."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if not isinstance(read := json.loads(value), float) or number(read) is not None:
                return _comparable(read)
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items() if item is not None}
    return [*map(_comparable, value)] if isinstance(value, list) else value
