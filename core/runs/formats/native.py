"""Vetloop's own run format, in which `messages` may stand in place of `steps`."""

from typing import Any

from core.base.errors import InvalidError
from core.runs.formats.chat import chat_answer, chat_steps, chat_task, read_messages
from core.runs.formats.values import Json, NotFinite
from core.runs.model import Candidate, Run, Step

_TYPED = {*Run.model_fields, *Step.model_fields, *Candidate.model_fields} - {
    "task",
    "input",
    "output",
    "action",
}


def read_run(record: Json) -> Run:
    run = _known(record)
    if run.get("messages") is not None and not run.get("steps"):
        messages = read_messages(run.pop("messages"))
        run["steps"] = chat_steps(messages)
        if messages:
            run.setdefault("task", chat_task(messages))
            run.setdefault("output", chat_answer(messages))
    if "task" not in run:
        raise InvalidError("a run needs a task or messages")
    return Run.model_validate(run)


def _known(record: Any) -> Any:
    """Drop the fields whose value is unknown: null, or NaN as data frames write it."""
    if not isinstance(record, dict):
        return record
    known = {
        key: value
        for key, value in record.items()
        if value is not None and not (isinstance(value, NotFinite) and key in _TYPED)
    }
    for key in ("steps", "candidates"):
        if isinstance(known.get(key), list):
            known[key] = [_known(item) for item in known[key]]
    return known
