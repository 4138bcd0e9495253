"""A run as a chat in OpenAI's format: what was said, and the calls with their results."""

import re
from collections.abc import Iterable
from typing import Any

import orjson

from core.base.text import as_text
from core.runs.formats.values import Json, unpacked
from core.runs.model import Run, Step
from core.runs.tree import is_agent_call, nodes

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", dict: "object"}
_LONGEST_NAME = 64


def chat_of(run: Run, prompt: str = "") -> list[Json]:
    """The run as chat messages, which end with the assistant or are empty.

    `prompt` stands in if the run recorded no instructions.
    A call that failed has a weight of 0, so that a model learns the repair and not the mistake.
    """
    chat: list[Json] = []
    for step in (node.step for node in nodes(run)):
        if is_agent_call(step):
            chat += _call_and_result(step, f"call_{len(chat) + 1}")
        elif step.kind == "message" and step.role in _ROLES and (said := _said(step)):
            chat.append({"role": _ROLES[step.role], "content": said})
    instructions = next(
        (place for place, message in enumerate(chat) if message["role"] != "system"), len(chat)
    )
    if not _is_chat_log(run, chat):
        chat.insert(instructions, {"role": "user", "content": run.task})
    if prompt and not instructions:
        chat.insert(0, {"role": "system", "content": prompt})
    answer = {"role": "assistant", "content": as_text(run.output)}
    if answer["content"] and answer not in chat:
        chat.append(answer)
    while chat and chat[-1]["role"] != "assistant":
        chat.pop()
    return chat if run.task.strip() else []


def tools_of(chat: Iterable[Json]) -> list[Json]:
    """The schemas of the tools that a chat calls.

    Runs do not record them, so they are taken from the calls.
    """
    seen: dict[str, Json] = {}
    for function in (call["function"] for message in chat for call in message.get("tool_calls", ())):
        properties = seen.setdefault(function["name"], {})
        for name, value in orjson.loads(function["arguments"]).items():
            properties[name] = (
                _schema(value) if properties.get(name, _schema(value)) == _schema(value) else {}
            )
    return [
        {
            "type": "function",
            "function": {"name": name, "parameters": {"type": "object", "properties": found}},
        }
        for name, found in seen.items()
    ]


def _is_chat_log(run: Run, chat: list[Json]) -> bool:
    """Whether the run's messages are a chat log.

    A chat log holds the request, perhaps after a greeting. Other records hold only later replies.
    """
    roles = [message["role"] for message in chat if message["role"] != "system"]
    return "user" in roles and (roles[0] == "user" or run.steps[0].kind == "message")


def _schema(value: Any) -> Json:
    if isinstance(value, list):
        return {"type": "array", "items": {}}
    return {"type": _JSON_TYPES[type(value)]} if value is not None else {}


def _said(step: Step) -> str:
    """What a message says. Of one in several parts, only the text."""
    content = step.input if step.output is None else step.output
    if isinstance(content, list):
        return "\n".join(part for part in content if isinstance(part, str))
    return as_text(content)


def _call_and_result(step: Step, call_id: str) -> list[Json]:
    given = unpacked(step.input)
    arguments = given if isinstance(given, dict) else {} if given is None else {"input": given}
    function = {
        "name": re.sub("[^A-Za-z0-9_-]", "_", step.name)[:_LONGEST_NAME] or "tool",
        # In one order, so that the same call in two runs reads the same.
        "arguments": orjson.dumps(arguments, option=orjson.OPT_SORT_KEYS).decode(),
    }
    call: Json = {
        "role": "assistant",
        "tool_calls": [{"id": call_id, "type": "function", "function": function}],
    }
    result = {
        "role": "tool",
        "tool_call_id": call_id,
        "content": step.error or as_text(step.output) or "null",
    }
    return [call | {"weight": 0} if step.error else call, result]
