"""The attributes by which any span says something about its whole run."""

import re
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import unquote

from pydantic import ConfigDict, TypeAdapter, ValidationError

from core.base.errors import InvalidError
from core.runs.formats.attributes import Span
from core.runs.formats.scores import read_value
from core.runs.formats.values import Json, as_object, storable_text, unpacked, unquoted
from core.runs.model import Run
from core.runs.trial_traces import attempt_of

_LABELS = ("task_id", "task_type", "tenant", "user", "conversation_id", "version", "origin")
# A run's field by the name under which a span gives it only as a last resort.
LAST_RESORT = {"user_in_metadata": "user", "conversation_in_metadata": "conversation_id"}
# Frameworks pass on what their user put among a call's metadata, under these names.
_IN_METADATA = {
    **dict.fromkeys(("langfuse_user_id", "userId", "user_id"), "user_in_metadata"),
    **dict.fromkeys(
        ("threadId", "thread_id", "conversationId", "conversation_id"), "conversation_in_metadata"
    ),
    **dict.fromkeys(("langfuse_session_id", "sessionId", "session_id"), "conversation_in_metadata"),
}
_METADATA = (
    "ai.telemetry.metadata",
    "ai.settings.context",
    "traceloop.association.properties",
    "langsmith.metadata",
)
# Where two keys name one field, the later wins.
_FIELDS = {
    **{f"{prefix}.{key}": name for prefix in _METADATA for key, name in _IN_METADATA.items()},
    **dict.fromkeys(("mlflow.trace.user", "langfuse.user.id", "enduser.id", "user.id"), "user"),
    **dict.fromkeys(("mlflow.trace.session", "gcp.vertex.agent.session_id"), "conversation_id"),
    **dict.fromkeys(("langfuse.session.id", "gen_ai.conversation.id", "session.id"), "conversation_id"),
    **{f"vetloop.{name}": name for name in (*_LABELS, "explored", "outcome")},
    **{f"vetloop.{name}": name for name in ("guidance_ids", "stale_guidance")},
}
_PLACES = {key: place for place, key in enumerate(_FIELDS)}
_RUN_ID = "vetloop.run_id"
_IN_TRACE_STATE = re.compile(r"(?:^|,)\s*vetloop=([^,\s]+)")


def run_of(span: Span) -> str:
    """The id of a span's run: the one that it names or inherits, or else its trace's."""
    if not span.trace_state and _RUN_ID not in span.attributes:
        return span.trace_id
    inherited = _IN_TRACE_STATE.search(span.trace_state)
    run_id = span.trace_id
    with suppress(ValidationError):
        named = span.attributes.get(_RUN_ID) or (inherited and storable_text(unquote(inherited[1])))
        run_id = _adapter("id").validate_python(named) or run_id
        span.attributes.pop(_RUN_ID, None)
    # Nothing that happens in a trial's trace may leave it for a live run.
    return run_id if attempt_of(span.trace_id) is None else span.trace_id


def take_run_fields(attributes: Json) -> Json | None:
    """Remove the attributes that describe the whole run, and return them by the run's field names.

    A value that does not fit its field stays among the attributes, and costs the span nothing.
    """
    if "metadata" not in attributes and _FIELDS.keys().isdisjoint(attributes):
        return None
    fields = _in_metadata(attributes["metadata"]) if "metadata" in attributes else {}
    for key in sorted(_FIELDS.keys() & attributes.keys(), key=_PLACES.__getitem__):
        if attributes[key] is not None:
            with suppress(ValidationError, InvalidError):
                fields[_FIELDS[key]] = _checked(_FIELDS[key], attributes[key])
                del attributes[key]
    return fields or None


def settled(fields: Json) -> Json:
    """The fields by the run's own names. What was found in metadata counts only where nothing else was."""
    named = {name: value for name, value in fields.items() if name not in LAST_RESORT}
    return {LAST_RESORT[name]: fields[name] for name in LAST_RESORT if name in fields} | named


def _in_metadata(metadata: Any) -> Json:
    fields, given = {}, as_object(unpacked(metadata))
    for key, name in _IN_METADATA.items():
        if given.get(key) is not None:
            with suppress(ValidationError):
                fields[name] = _checked(name, given[key])
    return fields


def _checked(name: str, value: Any) -> Any:
    if name == "outcome":
        value = read_value(value)
    elif name == "guidance_ids":
        value = unpacked(value)
        value = value if isinstance(value, list) else [value]
    else:
        value = unquoted(value)
    return _adapter(LAST_RESORT.get(name, name)).validate_python(value)


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    annotation = Run.model_fields[name].rebuild_annotation()
    return TypeAdapter(annotation, config=ConfigDict(coerce_numbers_to_str=True))
