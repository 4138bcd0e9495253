"""Vetloop's own run format, in which `messages` may stand in place of `steps`."""

from typing import Any

from pydantic import BaseModel

from core.base.errors import InvalidError
from core.runs.formats.chat import chat_answer, chat_steps, chat_task, read_messages
from core.runs.formats.values import Json, NotFinite
from core.runs.model import Candidate, Run, Step

# In any other field, NaN is how a data frame writes "unknown".
_CONTENT = ("task", "input", "output", "action")
# An empty label or figure is unknown too, and no reason to lose the run.
_NEVER_EMPTY = Run.model_fields.keys() - {*_CONTENT, "error"}


def read_run(record: Json) -> Run:
    run = {key: value for key, value in _known(record, Run).items() if value != "" or key not in _NEVER_EMPTY}
    if run.get("messages") is not None and not run.get("steps"):
        messages = read_messages(run.pop("messages"))
        run["steps"] = chat_steps(messages)
        if messages:
            run.setdefault("task", chat_task(messages))
            run.setdefault("output", chat_answer(messages))
    elif run.get("messages") and "task" not in run:
        run["task"] = chat_task(read_messages(run["messages"]))
    if "task" not in run:
        raise InvalidError("a run needs a task or messages")
    return Run.model_validate(run)


def _known(record: Any, model: type[BaseModel]) -> Any:
    """Drop the model's fields whose value is unknown. Other keys stay as they are."""
    if not isinstance(record, dict):
        return record
    fields = model.model_fields
    known = {key: value for key, value in record.items() if key not in fields or _is_known(key, value)}
    for key, inner in (("steps", Step), ("candidates", Candidate)):
        if key in fields and isinstance(known.get(key), list):
            known[key] = [_known(item, inner) for item in known[key]]
    return known


def _is_known(key: str, value: Any) -> bool:
    return value is not None and (key in _CONTENT or not isinstance(value, NotFinite))
