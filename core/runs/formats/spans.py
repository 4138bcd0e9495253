"""A span as a step, by the OpenInference and GenAI conventions. What is mapped leaves the attributes."""

from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from core.base.text import as_text
from core.runs.formats.attributes import Event, Span
from core.runs.formats.messages import Message, read_content
from core.runs.formats.payloads import find_messages
from core.runs.formats.run_fields import take_run_fields
from core.runs.formats.values import Json, as_count, as_list, as_object, first, take, unpacked
from core.runs.model import Candidate, Step, StepKind

_KIND_KEYS = (
    "vetloop.kind",
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "llm.request.type",
)
_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(
        ("llm", "chat", "completion", "text_completion", "generate_content", "generation"), "llm"
    ),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    "message": "message",
    "decision": "decision",
    "reflection": "reflection",
}
_TOOL_NAME = ("tool.name", "gen_ai.tool.name", "ai.toolCall.name")
_MODEL = ("llm.model_name", "gen_ai.response.model", "gen_ai.request.model")
_INPUT_TOKENS = ("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
_OUTPUT_TOKENS = (
    "llm.token_count.completion",
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
)
_FINISH_REASON = ("llm.finish_reason", "gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")

_PROMPTS = ("llm.input_messages", "gen_ai.input.messages", "gen_ai.prompt", "ai.prompt.messages")
_REPLIES = ("llm.output_messages", "gen_ai.output.messages", "gen_ai.completion", "ai.response.text")
_INPUTS = ("input.value", "traceloop.entity.input", "langfuse.observation.input", "ai.prompt")
_OUTPUTS = ("output.value", "traceloop.entity.output", "langfuse.observation.output", "final_result")
# The keys that may hold a step's input and its output, best first. The others found repeat the best.
_CONTENT = {
    "llm": (
        (*_PROMPTS, *_INPUTS, "gcp.vertex.agent.llm_request"),
        (*_REPLIES, *_OUTPUTS, "gcp.vertex.agent.llm_response"),
    ),
    "tool": (
        (
            "gen_ai.tool.call.arguments",
            "gcp.vertex.agent.tool_call_args",
            "ai.toolCall.args",
            "tool_arguments",
            *_INPUTS,
            *_PROMPTS,
        ),
        (
            "gen_ai.tool.call.result",
            "gcp.vertex.agent.tool_response",
            "ai.toolCall.result",
            "tool_response",
            *_OUTPUTS,
            *_REPLIES,
        ),
    ),
    "span": (
        (*_INPUTS, *_PROMPTS, "gen_ai.retrieval.query.text", "pydantic_ai.all_messages"),
        ("retrieval.documents", *_OUTPUTS, *_REPLIES, "gen_ai.retrieval.documents"),
    ),
}
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CONTENT_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
_CANDIDATES = TypeAdapter(list[Candidate])


def span_step(span: Span) -> Step:
    attributes = span.attributes
    kind = _take_kind(attributes)
    step: Json = {
        "kind": kind,
        "name": span.name,
        "id": span.id,
        "parent_id": span.parent_id,
        "started_at": span.started_at,
        "duration_s": span.duration_s,
    }
    exception = _read_events(span, kind) if span.events else {}
    if span.error is not None or "error.type" in attributes:
        step["error"] = (
            span.error or as_text(exception.get("exception.message")) or "Failed without a message."
        )
        step["error_kind"] = (
            as_text(take(attributes, "error.type") or exception.get("exception.type")) or None
        )
    inputs, outputs = _CONTENT.get(kind) or _CONTENT["span"]
    if span.cut_short and "input.value" in attributes:
        attributes.pop("llm.input_messages", None)
    step["input"] = _take_content(attributes, inputs)
    step["output"] = _take_content(attributes, outputs)
    attributes.pop("input.mime_type", None)
    attributes.pop("output.mime_type", None)
    if kind == "llm":
        _read_model_call(step, attributes)
    elif kind == "tool":
        _read_tool_call(step, attributes)
    elif kind == "message":
        step["role"] = as_text(take(attributes, "vetloop.role")) or None
    if "vetloop.candidates" in attributes:
        with suppress(ValidationError):
            step["candidates"] = _CANDIDATES.validate_python(unpacked(attributes["vetloop.candidates"]))
            del attributes["vetloop.candidates"]
    step["run_fields"] = take_run_fields(attributes)
    step["attributes"] = attributes or None
    return Step.model_validate(step)


def _take_kind(attributes: Json) -> StepKind:
    for key in _KIND_KEYS:
        if key in attributes:
            if kind := _KINDS.get(as_text(attributes[key]).lower()):
                del attributes[key]
            return kind or ("decision" if "vetloop.candidates" in attributes else "span")
    if "vetloop.candidates" in attributes:
        return "decision"
    if first(attributes, *_TOOL_NAME):
        return "tool"
    return "llm" if first(attributes, *_MODEL) else "span"


def _take_content(attributes: Json, keys: tuple[str, ...]) -> Any:
    content = None
    for key in reversed(keys):
        if key in attributes:
            content = attributes.pop(key)
    return unpacked(content)


def _read_events(span: Span, kind: StepKind) -> Json:
    """Move the content that older instrumentations send as events into attributes. Returns any exception."""
    prompts, replies, others = [], [], []
    exception: Json = {}
    for event in span.events:
        if event.name in _MESSAGE_EVENTS:
            prompts.append(_event_message(event, _MESSAGE_EVENTS[event.name]))
        elif event.name == "gen_ai.choice":
            replies.append(_event_message(event, "assistant"))
        elif event.name in _CONTENT_EVENTS:
            span.attributes.update(event.attributes)
        else:
            others.append({"name": event.name, **event.attributes})
            exception = event.attributes if event.name == "exception" else exception
    for key, messages in (("gen_ai.input.messages", prompts), ("gen_ai.output.messages", replies)):
        if messages:
            span.attributes.setdefault(key, messages[-1].get("content") if kind == "tool" else messages)
    if others:
        span.attributes["span.events"] = others
    return exception


def _event_message(event: Event, role: str) -> Json:
    body = dict(as_object(unpacked(event.attributes.get("gen_ai.event.content"))) or event.attributes)
    said = unpacked(take(body, "message", "content"))
    inner = said if as_object(said).keys() & {"role", "content", "tool_calls"} else {"content": said}
    return {"role": role, **body, **inner, "tool_calls": unpacked(first(body | inner, "tool_calls"))}


def _read_tool_call(step: Json, attributes: Json) -> None:
    step["name"] = as_text(take(attributes, *_TOOL_NAME)) or step["name"].removeprefix("execute_tool ")
    output = step["output"]
    # LangChain logs the message that carries the result.
    if isinstance(output, dict) and "tool_call_id" in output and "content" in output:
        if output.get("status") == "error":
            step.setdefault("error", as_text(output["content"]))
        output = output["content"]
    step["output"] = read_content(output)


def _read_model_call(step: Json, attributes: Json) -> None:
    step["model"] = as_text(take(attributes, *_MODEL)) or None
    step["input_tokens"] = as_count(take(attributes, *_INPUT_TOKENS))
    step["output_tokens"] = as_count(take(attributes, *_OUTPUT_TOKENS))
    ending = unpacked(take(attributes, *_FINISH_REASON))
    if prompt := _take_messages(step["input"], attributes, "request"):
        if instructions := read_content(take(attributes, "gen_ai.system_instructions")):
            prompt.insert(0, Message("system", as_list(instructions) or [instructions]))
        step["input"] = [plain for message in prompt for plain in message.plain()]
    if reply := _take_messages(step["output"], attributes, "response"):
        extras = {key: value for message in reply for key, value in message.extras.items()}
        ending = extras.pop("finish_reason", None) or ending
        if extras:
            attributes["llm.response"] = extras | as_object(attributes.get("llm.response"))
        step["reasoning"] = "\n".join(filter(None, (message.reasoning for message in reply))) or None
        for message in reply:
            message.thoughts, message.extras = [], {}
        said = [plain for message in reply for plain in message.plain() if plain.keys() != {"role"}]
        only_text = len(said) == 1 and said[0].keys() == {"role", "content"}
        step["output"] = said[0]["content"] if only_text else said or None
    step["finish_reason"] = (
        as_text(ending[0] if ending and isinstance(ending, list) else ending or None) or None
    )


def _take_messages(payload: Any, attributes: Json, rest_key: str) -> list[Message]:
    if payload is None or isinstance(payload, str):
        return []
    messages, rest = find_messages(payload)
    if rest:
        attributes[f"llm.{rest_key}"] = rest
    return messages
