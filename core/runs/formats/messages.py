"""One chat message, in the spelling of OpenAI, Anthropic, Gemini, LangChain, Vercel or OpenTelemetry."""

from dataclasses import dataclass, field
from typing import Any

from core.base.text import as_text
from core.runs.formats.values import Json, as_list, as_object, filled, first, take, unpacked

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "agent": "assistant", "function": "tool"}
_LANGCHAIN_ROLES = ("human", "ai", "system", "tool")
_TEXTS = ("text", "input_text", "output_text", "summary_text", "refusal")
_THOUGHTS = ("reasoning", "thinking", "redacted_thinking")
_IMAGES = ("image", "image_url", "input_image")
_CALLS = ("tool_use", "tool_call", "tool-call", "function_call")
_RESULTS = ("tool_result", "tool_call_response", "tool-result", "function_call_output")
_CALL_ID = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "id")


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: Any


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    name: str
    content: Any
    error: str | None


@dataclass(slots=True)
class Message:
    role: str
    # Texts, inline images, and parts of kinds that we do not know.
    parts: list[Any] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    extras: Json = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def content(self) -> Any:
        """The message's parts, or plain text wherever there is nothing but text."""
        if all(isinstance(part, str) for part in self.parts):
            return self.text or None
        return self.parts

    @property
    def reasoning(self) -> str | None:
        return "\n".join(filter(None, self.thoughts)) or None

    def plain(self) -> list[Json]:
        """The message in the one spelling in which a model call's input and output are stored."""
        results = [
            filled({"role": "tool", "name": result.name, "content": result.content, "error": result.error})
            for result in self.results
        ]
        calls = [{"name": call.name, "arguments": call.arguments} for call in self.calls]
        said = filled({"content": self.content, "reasoning": self.reasoning, "tool_calls": calls})
        return [*results, {**self.extras, "role": self.role, **said}] if said or not results else results


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kind = value.get("type")
    return (
        isinstance(value.get("role"), str)
        or (kind in _LANGCHAIN_ROLES and "content" in value)
        # OpenAI's Responses API lists calls, results and reasoning beside its messages.
        or kind in ("function_call", "function_call_output", "reasoning")
        # Vercel logs a reply that only calls tools as the bare calls.
        or {"toolCallId", "toolName"} <= value.keys()
    )


def read_message(source: Json) -> Message:
    rest = dict(source)
    if not isinstance(rest.get("role"), str) and rest.get("type") not in _LANGCHAIN_ROLES:
        message = Message("assistant")
        _add(message, source)
        return message
    role = as_text(take(rest, "role", "type")).lower()
    if rest.get("type") == "message":
        del rest["type"]
    message = Message(_ROLES.get(role, role))
    content = take(rest, "content", "contents", "parts")
    if message.role == "tool" and not any(_kind(part) in _RESULTS for part in as_list(content)):
        message.results.append(_result(rest, content))
    else:
        _add(message, content)
    _add(message, take(rest, "refusal"))
    message.thoughts.append(as_text(take(rest, "reasoning_content", "reasoning")))
    # LangChain lists its calls twice, or only among the provider's own fields.
    provided = dict(as_object(rest.pop("additional_kwargs", None)))
    repeated = take(provided, "tool_calls", "function_call")
    calls = take(rest, "tool_calls", "function_call") or repeated or []
    message.calls += [read_call(call) for call in (calls if isinstance(calls, list) else [calls])]
    message.extras = filled(provided | rest)
    return message


def read_content(content: Any) -> Any:
    """A tool's result: content parts are read as a message's are, and data stays data."""
    content = unpacked(content)
    # An MCP server wraps its parts in an object.
    parts = content["content"] if filled(as_object(content)).keys() == {"content"} else content
    if isinstance(parts, list) and any(_kind(part) in _TEXTS + _IMAGES for part in parts):
        message = Message("tool")
        _add(message, parts)
        if not (message.calls or message.results or message.thoughts):
            return unpacked(message.content)
    return content


def read_call(source: Any) -> Call:
    call = as_object(source)
    function = as_object(first(call, "function", "custom", "function_call", "functionCall")) or call
    return Call(
        id=as_text(first(call, *_CALL_ID) or function.get("id")),
        name=as_text(first(function, "name", "function_name", "toolName")),
        arguments=unpacked(first(function, "arguments", "args", "input") if call else source),
    )


def _result(rest: Json, content: Any) -> Result:
    if isinstance(content, list) and content and all(isinstance(part, str) for part in content):
        content = "\n".join(content)
    content, fault = read_content(content), take(rest, "error", "is_error")
    error = None
    if fault or rest.get("status") == "error":
        error = fault if isinstance(fault, str) else as_text(content) or "The tool failed."
    return Result(as_text(take(rest, *_CALL_ID)), as_text(take(rest, "name", "toolName")), content, error)


def _kind(part: Any) -> Any:
    if not isinstance(part, dict):
        return None
    if "type" in part:
        return "image" if part.get("modality") == "image" else part["type"]
    # Gemini's parts have no type: their one key tells it.
    if first(part, "function_call", "functionCall") or "toolName" in part:
        return "tool_call"
    if first(part, "function_response", "functionResponse"):
        return "tool_result"
    if "text" in part and not filled(part).keys() - {"text", "thought", "thought_signature"}:
        return "reasoning" if part.get("thought") else "text"
    return None


def _add(message: Message, part: Any) -> None:
    kind = _kind(part)
    if isinstance(part, list):
        for item in part:
            _add(message, item)
    elif kind in _TEXTS and (text := first(part, "text", "content", "refusal")) is not None:
        _add(message, as_text(text))
    elif kind in _THOUGHTS:
        thought = first(part, "thinking", "reasoning", "text", "content", "summary")
        message.thoughts.append(as_text(read_content(thought) or None))
    elif kind in _IMAGES:
        message.parts.append(_image(part))
    elif kind in _CALLS:
        message.calls.append(read_call(part))
    elif kind in _RESULTS:
        rest = dict(as_object(first(part, "function_response", "functionResponse")) or part)
        message.results.append(_result(rest, take(rest, "content", "response", "result", "output")))
    elif isinstance(part, dict):
        message.parts.append(part)
    elif text := as_text(part):
        message.parts.append(text)


def _image(part: Json) -> Json | str:
    source = first(part, "image_url", "source", "image") or part
    if isinstance(source, dict):
        media = first(source, "media_type", "mime_type", "mimeType") or "image/png"
        data = first(source, "data", "content")
        source = f"data:{media};base64,{data}" if data else first(source, "url", "uri", "path", "file_id")
    url = as_text(source)
    if url.startswith("data:image/"):
        return {"type": "image", "url": url}
    # Showing a remote image would tell its host who is reading the run.
    return f"[image: {url[:500]}]" if url else "[image]"
