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
    """A call's arguments by name: the `whole`, and those `given` other than as their defaults.

    Frameworks fill in defaults themselves, so only its value tells whether the model gave an argument.
    `context` names the parameters that were left out.
    """

    given: dict[str, Any]
    whole: dict[str, Any]
    context: frozenset[str]

    @classmethod
    def of(cls, signature: inspect.Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Self:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given, whole, context = {}, {}, set()
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            for key, item in value.items() if parameter.kind is parameter.VAR_KEYWORD else [(name, value)]:
                if _is_context(key, parameter.annotation, item):
                    context.add(key)
                elif parameter.kind is not parameter.VAR_POSITIONAL or item:
                    whole[key] = plain(item)
                    if parameter.default is parameter.empty or whole[key] != plain(parameter.default):
                        given[key] = _without_defaults(item)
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
        if not given.keys() <= named.keys():
            return False
        return all(value in (given.get(name), whole.get(name)) for name, value in named.items())


def _without_defaults(value: Any) -> Any:
    with suppress(Exception):  # Only a pydantic model can say.
        return plain(value.model_dump(exclude_defaults=True))
    return plain(value)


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
