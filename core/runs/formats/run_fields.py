"""The attributes by which any span says something about its whole run."""

from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from core.base.errors import InvalidError
from core.runs.formats.scores import read_value
from core.runs.formats.values import Json, unpacked
from core.runs.model import Run

_LABELS = ("task_id", "task_type", "tenant", "user", "conversation_id", "version", "origin")
# Where two keys name one field, the later wins.
_FIELDS = {
    "enduser.id": "user",
    "user.id": "user",
    "gen_ai.conversation.id": "conversation_id",
    "session.id": "conversation_id",
    **{f"vetloop.{name}": name for name in (*_LABELS, "guidance_ids", "explored", "outcome")},
}


def take_run_fields(attributes: Json) -> Json | None:
    """Remove the attributes that describe the whole run, and return them by the run's field names.

    A value that does not fit its field stays among the attributes, and costs the span nothing.
    """
    if _FIELDS.keys().isdisjoint(attributes):
        return None
    fields = {}
    for key, name in _FIELDS.items():
        if attributes.get(key) is not None:
            try:
                fields[name] = _checked(name, attributes[key])
            except (ValidationError, InvalidError):
                continue
            del attributes[key]
    return fields or None


def _checked(name: str, value: Any) -> Any:
    if name == "outcome":
        value = read_value(value)
    elif name == "guidance_ids":
        value = unpacked(value)
        value = value if isinstance(value, list) else [value]
    return _adapter(name).validate_python(value)


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    annotation = Run.model_fields[name].rebuild_annotation()
    return TypeAdapter(annotation, config=ConfigDict(coerce_numbers_to_str=True))
