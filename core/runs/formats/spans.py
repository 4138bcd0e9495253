"""A span as a step, by the OpenInference and GenAI conventions. What is mapped leaves the attributes."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from core.base.text import as_text
from core.runs.formats.attributes import Span
from core.runs.formats.messages import Message, not_understood, plain_messages, read_message
from core.runs.formats.parts import read_output, unwrapped
from core.runs.formats.payloads import find_messages, find_prompt
from core.runs.formats.run_fields import take_run_fields
from core.runs.formats.span_content import read_events, take_content
from core.runs.formats.span_endings import read_ending
from core.runs.formats.usage import (
    SPAN_INPUT,
    SPAN_OUTPUT,
    SPAN_READ,
    SPAN_WRITTEN,
    langfuse_usage,
    read_usage,
    span_usage,
)
from core.runs.formats.values import Json, as_list, as_object, filled, first, take, unpacked, unquoted
from core.runs.model import Candidate, Step, StepKind

REMOTE_PARENT = "span.remote_parent"
GUARDRAIL = "guardrail"
_KIND_KEYS = (
    "vetloop.kind",
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "mlflow.spanType",
    "llm.request.type",
)
_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(
        ("llm", "chat", "chat_model", "completion", "text_completion", "generate_content", "generation"),
        "llm",
    ),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    "message": "message",
    "decision": "decision",
    "reflection": "reflection",
}
# A span with none of these, and no content, has nothing to do with an agent.
_AGENT_PREFIXES = (
    "vetloop.",
    "openinference.",
    "gen_ai.",
    "llm.",
    "ai.",
    "traceloop.",
    "langfuse.",
    "mlflow.",
    "langsmith.",
    "mcp.",
    "pydantic_ai.",
    "gcp.vertex.agent.",
    "input.",
    "output.",
)
_TOOL_NAME = ("tool.name", "gen_ai.tool.name", "ai.toolCall.name")
# Google's ADK adds this span after parallel calls, each of which has a span of its own.
_MERGED_TOOLS = "(merged tools)"
_MODEL = ("llm.model_name", "gen_ai.response.model", "gen_ai.request.model")
_OTHER_MODEL = ("langfuse.observation.model.name", "mlflow.llm.model")
_FINISH_REASON = ("llm.finish_reason", "gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")
_INSTRUCTIONS = ("system", "instructions", "system_instruction", "systemInstruction")
_CANDIDATES = TypeAdapter(list[Candidate])


def span_step(span: Span) -> Step:
    attributes = span.attributes
    keys = list(attributes)
    if "mlflow.spanType" in attributes:
        attributes.update({key: unquoted(value) for key, value in attributes.items()})
    kind = _take_kind(attributes)
    step: Json = {
        "kind": kind,
        "name": span.name,
        "id": span.id,
        "parent_id": span.parent_id,
        "started_at": span.started_at,
        "duration_s": span.duration_s,
    }
    step |= read_ending(span, read_events(span, kind) if span.events else {})
    step |= take_content(span, kind)
    if kind == "llm":
        _read_model_call(step, attributes)
    elif kind == "tool":
        _read_tool_call(step, attributes)
    elif kind == "message":
        step["role"] = as_text(take(attributes, "vetloop.role")) or None
    elif step.get("input") is not None or step.get("output") is not None:
        step |= {side: _plain_state(step.get(side)) for side in ("input", "output")}
    elif kind == "span" and not any(key.startswith(_AGENT_PREFIXES) for key in keys):
        step["background_span"] = True
    if kind == "span" and span_kind(attributes) == GUARDRAIL:
        step["role"] = GUARDRAIL  # Unlike the attributes, the role reaches the judge and a blind reviewer.
    if "vetloop.candidates" in attributes:
        with suppress(ValidationError):
            step["candidates"] = _CANDIDATES.validate_python(unpacked(attributes["vetloop.candidates"]))
            del attributes["vetloop.candidates"]
    if span.remote_parent:
        attributes[REMOTE_PARENT] = True
    step["run_fields"] = take_run_fields(attributes)
    step["attributes"] = attributes or None
    return Step.model_validate(step)


def span_kind(attributes: Json | None) -> str:
    """What a tracer called a span that is neither a model call nor a tool's, such as "agent"."""
    kinds = (str(attributes[key]).lower() for key in _KIND_KEYS if attributes and key in attributes)
    # Langfuse calls whatever it does not know a span.
    return next((kind for kind in kinds if kind != "span"), "")


def is_agent(step: Step) -> bool:
    return span_kind(step.attributes) in ("agent", "invoke_agent", "invoke_workflow", "workflow")


def may_be_root(step: Step) -> bool:
    """Whether a span has no parent, or one in another process."""
    # A lone tool span with a remote parent is an MCP server's, and the agent's spans are still to come.
    return step.parent_id is None or (step.kind != "tool" and REMOTE_PARENT in (step.attributes or ()))


def _take_kind(attributes: Json) -> StepKind:
    if attributes.get("gen_ai.tool.name") == _MERGED_TOOLS or attributes.get("tool.name") == _MERGED_TOOLS:
        return "span"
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


def _plain_state(state: Any) -> Any:
    """A LangGraph state or command with its messages out of their wrappers, less the provider's metadata."""
    if isinstance(state, list) and any("update" in as_object(item) for item in state):
        return [*map(_plain_state, state)]
    if not isinstance(state, dict):
        return state
    if isinstance(state.get("update"), dict):
        return state | {"update": _plain_state(state["update"])}
    listed = as_list(state.get("messages"))
    messages = find_messages(listed)[0] if any(unwrapped(item) is not item for item in listed) else []
    for message in messages:
        message.extras = filled({"name": message.extras.get("name")})
    return state | {"messages": plain_messages(messages)} if messages else state


def _read_tool_call(step: Json, attributes: Json) -> None:
    step["name"] = as_text(take(attributes, *_TOOL_NAME)) or step["name"].removeprefix("execute_tool ")
    step["output"], error = read_output(step.get("output"))
    if error and not step.get("awaits_approval"):
        step.setdefault("error", error)


def _read_model_call(step: Json, attributes: Json) -> None:
    prompt = _take_messages(find_prompt, step.get("input"), attributes, "llm.request")
    reply = _take_messages(find_messages, step.get("output"), attributes, "llm.response")
    ending = unpacked(take(attributes, *_FINISH_REASON))
    if prompt:
        step["input"] = plain_messages(_whole_prompt(prompt, attributes))
    if reply:
        ending = _read_reply(step, reply, attributes) or ending
    if ending:
        step["finish_reason"] = as_text(ending[0] if isinstance(ending, list) else ending) or None
    if (prompt or reply) and "reading_gap" not in step:
        step["reading_gap"] = not_understood([*prompt, *reply])
    _read_usage(step, attributes)


def _whole_prompt(prompt: list[Message], attributes: Json) -> list[Message]:
    """The prompt with the instructions that were sent beside its messages."""
    # Langfuse's LangChain handler logs each tool's definition as a message from it.
    if offered := [message for message in prompt if _is_tool_definition(message)]:
        attributes["llm.tools"] = [message.results[0].content for message in offered]
        prompt = [message for message in prompt if not _is_tool_definition(message)]
    request = as_object(attributes.get("llm.request"))
    holder = request if first(request, *_INSTRUCTIONS) else as_object(request.get("config"))
    if given := unpacked(take(attributes, "gen_ai.system_instructions") or take(holder, *_INSTRUCTIONS)):
        return read_message({"role": "system", "content": first(as_object(given), "parts") or given}) + prompt
    return prompt


def _read_reply(step: Json, reply: list[Message], attributes: Json) -> Any:
    """Set the step's output and reasoning. Returns the reason to finish, if the reply gives one."""
    extras = {key: value for message in reply for key, value in message.extras.items()}
    ending = extras.pop("finish_reason", None)
    if extras:
        attributes["llm.response"] = extras | as_object(attributes.get("llm.response"))
    step["reasoning"] = "\n".join(filter(None, (message.reasoning for message in reply))) or None
    for message in reply:
        message.thoughts, message.extras = [], {}
    said = [plain for plain in plain_messages(reply) if plain.keys() != {"role"}]
    only_text = len(said) == 1 and said[0].keys() == {"role", "content"}
    step["output"] = said[0]["content"] if only_text else said or None
    return ending


def _is_tool_definition(message: Message) -> bool:
    if len(message.results) != 1 or message.results[0].call_id:
        return False
    content = as_object(message.results[0].content)
    return "input_schema" in content or (content.get("type") == "function" and "function" in content)


def _read_usage(step: Json, attributes: Json) -> None:
    """Read the model and its tokens from the attributes, or else from the provider's raw reply."""
    response = as_object(attributes.get("llm.response"))
    step["model"] = as_text(take(attributes, *_MODEL, *_OTHER_MODEL) or response.get("model")) or None
    usage = span_usage(attributes)
    for keys in (SPAN_INPUT, SPAN_OUTPUT):
        take(attributes, *keys)
    if usage.input is None and usage.output is None:
        raw = first(attributes, "mlflow.chat.tokenUsage") or first(
            response, "usage", "usageMetadata", "usage_metadata"
        )
        details = as_object(unpacked(attributes.get("langfuse.observation.usage_details")))
        usage = langfuse_usage(details) if details else read_usage(as_object(unpacked(raw)))
        attributes |= filled(
            {SPAN_READ[0]: usage.cache_read or None, SPAN_WRITTEN[0]: usage.cache_written or None}
        )
    if costs := attributes.get("langfuse.observation.cost_details"):
        attributes.setdefault("llm.cost.total", as_object(unpacked(costs)).get("total"))
    step["input_tokens"], step["output_tokens"] = usage.input, usage.output


def _take_messages(
    find: Callable[[Any], tuple[list[Message], Json]], payload: Any, attributes: Json, rest_key: str
) -> list[Message]:
    if payload is None or isinstance(payload, str):
        return []
    messages, rest = find(payload)
    if rest:
        attributes[rest_key] = rest
    return messages
