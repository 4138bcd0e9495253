"""Find the messages, the question and the answer in what frameworks log as a call's input and output."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import orjson

from core.base.text import as_text
from core.runs.formats.messages import Message, is_message, read_message
from core.runs.formats.values import Json, as_list, as_object, filled, first

_HOLDERS = (
    *("messages", "contents", "choices", "candidates", "generations", "new_message", "message", "update"),
    *("output", "input", "prompt", "content"),
)
_QUESTIONS = ("task", "question", "query", "prompt", "user_input", "input", "inputs", "message", "text")
_ARGUMENTS = ("kwargs", "args")
_ANSWERS = ("final_output", "answer", "output", "outputs", "result", "response", "content", "raw", "text")
_MESSAGES_KEPT, _LONGEST_KEPT = 4096, 2000
_PAIR_ROLES = ("user", "human", "assistant", "ai", "system")
# A record of staff has a role too, but none of these.
_SPEAKERS = {*_PAIR_ROLES, "developer", "model", "tool", "function"}
_SAYS = ("content", "contents", "parts", "tool_calls")
# What a tracer writes for an object that it could not serialise, or was told to hide.
_OPAQUE = re.compile(
    r"__REDACTED__$|<truncated due to size|<[\w.<>]+ object at 0x|content=['\"\[].*? additional_kwargs=\{"
    r"|[\[{(].{0,80}?\b(?:Human|AI|System|Tool)Message\(",
    re.DOTALL,
)


def find_messages(value: Any) -> tuple[list[Message], Json]:
    """The messages in a payload, if it has any, and what else it holds."""
    if _says(value):
        return read_message(value, streamed=True), {}
    if isinstance(value, list):
        items = [_message_in(item) for item in value]
        if any(items):
            return [message for pair in zip(items, value, strict=True) for message in _read(*pair)], {}
        # LangChain logs a batch of one, and LangGraph a list of one command.
        return find_messages(value[0]) if len(value) == 1 else ([], {})
    if isinstance(value, dict):
        for key in _HOLDERS:
            if key in value and (messages := find_messages(value[key])[0]):
                return messages, filled({name: item for name, item in value.items() if name != key})
    return [], {}


def find_prompt(value: Any) -> tuple[list[Message], Json]:
    """As `find_messages`, for a prompt, which repeats the last. Its messages are shared: change none."""
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        written = [orjson.dumps(item) for item in value]
        each = [(_read_alone if len(one) > _LONGEST_KEPT else _read_again)(one) for one in written]
        if all(each):
            return [message for messages in each for message in messages], {}
    return find_messages(value)


def _read_alone(written: bytes) -> list[Message]:
    item = orjson.loads(written)
    return _read(item, item) if _says(item) else []


_read_again = lru_cache(maxsize=_MESSAGES_KEPT)(_read_alone)


def question_in(value: Any) -> str | None:
    """The latest thing that the user said. Earlier turns were the tasks of earlier runs."""
    if isinstance(value, str):
        return _text_in(value, question_in, ())
    messages, rest = find_messages(value)
    if not messages:
        texts = as_object(value).get("messages")  # LangGraph takes bare strings as the user's.
        return _text_in(texts[-1:] if isinstance(texts, list) else texts, question_in, ()) or _text_in(
            value, question_in, _QUESTIONS + _ARGUMENTS
        )
    asked = [message for message in messages if message.role == "user" and not _only_results(message)]
    # Where the messages are only the history, the question stands beside them.
    if messages[-1].role != "user" and (beside := _text_in(rest, question_in, _QUESTIONS)):
        return beside
    return (asked[-1].text.strip() or _attachments(asked[-1]) or None) if asked else None


def answer_in(value: Any) -> str | None:
    """What the assistant said last, unless it went on to call a tool. Earlier replies answer nothing."""
    messages, rest = find_messages(value)
    if not messages:
        return _text_in(value, answer_in, _ANSWERS)
    last = next((one for one in reversed(messages) if one.parts or one.calls or one.results), messages[-1])
    said = last.text.strip() if last.role == "assistant" and not last.calls else ""
    return said or _text_in(rest, answer_in, _ANSWERS)


def is_state(value: Any) -> bool:
    """Whether a payload is a framework's own record of a conversation, and so no task or answer as it is."""
    return bool(find_messages(value)[0]) or "messages" in as_object(value) or _is_opaque(value)


def _is_opaque(value: Any) -> bool:
    value = value[0] if value and isinstance(value, list) else value
    return isinstance(value, str) and bool(_OPAQUE.match(value[:2000]))


def _says(value: Any) -> bool:
    if not is_message(value):
        return False
    role = value.get("role")
    return not isinstance(role, str) or role.lower() in _SPEAKERS or not value.keys().isdisjoint(_SAYS)


def _message_in(item: Any) -> Json | None:
    if isinstance(item, list):
        return {"role": item[0], "content": item[1]} if len(item) == 2 and item[0] in _PAIR_ROLES else None
    # Each of a reply's choices wraps one message.
    inner = item if _says(item) else first(as_object(item), "message", "content")
    return inner if _says(inner) else None


def _read(item: Json | None, source: Any) -> list[Message]:
    if item is None:
        typed = isinstance(as_object(source).get("type"), str)
        return read_message(source) if typed else [Message("assistant", as_list(source) or [source])]
    messages = read_message(item, streamed=True)
    if reason := first(as_object(source), "finish_reason", "finishReason"):
        messages[-1].extras["finish_reason"] = as_text(reason)
    return messages


def _only_results(message: Message) -> bool:
    return bool(message.results) and not message.parts


def _attachments(message: Message) -> str:
    return " ".join(
        f"[{part['type']}]" if "type" in as_object(part) else as_text(part) for part in message.parts
    )


def _text_in(value: Any, find: Callable[[Any], str | None], keys: tuple[str, ...]) -> str | None:
    if isinstance(value, str):
        return None if _is_opaque(value) else value.strip() or None
    if isinstance(value, dict):
        return next(filter(None, (find(value[key]) for key in keys if key in value)), None)
    return find(value[0]) if isinstance(value, list) and len(value) == 1 else None
