"""Find the messages, the question and the answer in what frameworks log as a call's input and output."""

from typing import Any

from core.base.text import as_text
from core.runs.formats.messages import Message, is_message, read_message
from core.runs.formats.values import Json, as_object, filled

_HOLDERS = ("messages", "contents", "choices", "new_message", "message", "output", "input", "content")
_QUESTIONS = ("task", "question", "query", "prompt", "user_input", "input", "inputs", "message", "text")
_ARGUMENTS = ("kwargs", "args")
_ANSWERS = ("final_output", "answer", "output", "outputs", "result", "response", "content", "raw", "text")


def find_messages(value: Any) -> tuple[list[Message], Json]:
    """The messages in a payload, if it has any, and what else it holds."""
    if is_message(value):
        return [read_message(value)], {}
    if isinstance(value, list):
        # Each of a reply's choices wraps one message.
        items = [item if is_message(item) else as_object(item).get("message") for item in value]
        if any(map(is_message, items)):
            return [_read(item, source) for item, source in zip(items, value, strict=True)], {}
    elif isinstance(value, dict):
        for key in _HOLDERS:
            if messages := find_messages(value.get(key))[0]:
                return messages, filled({name: item for name, item in value.items() if name != key})
    return [], {}


def question_in(value: Any) -> str | None:
    """The latest thing that the user said. Earlier turns were the tasks of earlier runs."""
    return _text_in(value, "user", _QUESTIONS + _ARGUMENTS)


def answer_in(value: Any) -> str | None:
    return _text_in(value, "assistant", _ANSWERS)


def _read(item: Any, source: Any) -> Message:
    if not is_message(item):
        return Message("assistant", [source])
    message = read_message(item)
    if reason := source.get("finish_reason"):
        message.extras["finish_reason"] = as_text(reason)
    return message


def _text_in(value: Any, role: str, keys: tuple[str, ...]) -> str | None:
    if isinstance(value, str):
        return value.strip() or None
    if messages := find_messages(value)[0]:
        return next((m.text.strip() for m in reversed(messages) if m.role == role and m.text.strip()), None)
    if isinstance(value, dict):
        return next(filter(None, (_text_in(value.get(key), role, keys) for key in keys)), None)
    return _text_in(value[0], role, keys) if isinstance(value, list) and len(value) == 1 else None
