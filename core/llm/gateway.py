"""The one way to a model: redacted, cached, within the budget, and retried where that can help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, Literal

from pydantic import BaseModel

from core.base.text import digest
from core.base.workspace import Access, Context
from core.llm import budget, cache
from core.llm.failures import ModelError
from core.llm.models import Model, Models, Tier
from core.llm.patience import write_for_call
from core.llm.replies import Shape

Redact = Callable[[str], str]

NO_ENDPOINT = "No model is set up. Set an endpoint and a model on the Judge page."


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Answer(Generic[Shape]):
    value: Shape
    model: str
    cached: bool


def ask(
    access: Access,
    stage: str,
    model: Tier | Model,
    messages: Sequence[Message],
    schema: type[Shape],
    *,
    redact: Redact,
    run_ids: Sequence[str] = (),
    max_tokens: int = 1000,
    patient: bool = True,
) -> Answer[Shape]:
    """Make one structured chat call, or raise a `ModelError`. Never call it inside a write.

    `stage` names the spending in charts. `redact` is `Redactor.of(ctx).text`, which lies above this
    package. `run_ids` are the runs whose text is in `messages`, so that forgetting one erases the answer.
    A call that someone is waiting for should not be `patient`, which sits out rate limits for minutes.
    """
    with access.read() as ctx:
        models = Models.load(ctx)
        chosen = model if isinstance(model, Model) else models.choose(model)
        if chosen is None or not models.base_url:
            raise ModelError("no endpoint", NO_ENDPOINT)
        sent = [{"role": message.role, "content": redact(message.content)} for message in messages]
        body = _chat_body(models, chosen, sent, schema, max_tokens + chosen.thinking_room)
        # What is learnt of the model is applied later, so that learning it empties no cache.
        request = digest([models.base_url, body])
        known = cache.find(ctx, request)
    if known is not None:

        def note_use(ctx: Context) -> None:
            budget.count_cache_hit(ctx, stage, chosen.name)
            if cache.find(ctx, request) is not None:
                cache.keep(ctx, request, known, run_ids)

        write_for_call(access, note_use, patient=patient)
        return Answer(schema.model_validate_json(known), chosen.name, cached=True)

    # Imported late, since the openai client is slow to load.
    from core.llm.calls import Line
    from core.llm.chat import Chat
    from core.llm.endpoint import Endpoint

    key = access.workspace.settings.model_api_key
    endpoint = Endpoint(models.base_url, key, "VETLOOP_MODEL_API_KEY")
    line = Line(access, endpoint, stage, chosen, patient, models.timeout_s)
    value = Chat(line, body, schema, max_tokens).answer(
        lambda ctx, found: cache.keep(ctx, request, found.model_dump_json(by_alias=True), run_ids)
    )
    return Answer(value, chosen.name, cached=False)


def embed(
    access: Access,
    base_url: str,
    model: Model,
    texts: Sequence[str],
    *,
    redact: Redact,
    timeout_s: float = 30,
) -> list[list[float]]:
    """Embed texts in metered calls, with the key in VETLOOP_EMBEDDING_API_KEY. No text is stored."""
    from core.llm.calls import Line
    from core.llm.embedding_calls import embed_in_batches
    from core.llm.endpoint import Endpoint

    if not base_url:
        raise ModelError("no endpoint", "No endpoint for embeddings is set.")
    key = access.workspace.settings.embedding_api_key
    endpoint = Endpoint(base_url, key, "VETLOOP_EMBEDDING_API_KEY")
    # Guidance waits for these calls, and the embedder tries again in the background by itself.
    line = Line(access, endpoint, "embeddings", model, patient=False, timeout_s=timeout_s)
    return embed_in_batches(line, [redact(text) for text in texts])


def _chat_body(
    models: Models, model: Model, messages: list[dict[str, str]], schema: type[Shape], most_output: int
) -> dict[str, Any]:
    from vetloop_sdk.agent.quirks import with_schema

    strict = _strict_schema(schema)
    body: dict[str, Any] = {"model": model.name, "messages": messages}
    if models.enforces_schema:
        described = {"name": "answer", "strict": True, "schema": strict}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    else:
        body["response_format"] = {"type": "json_object"}
        body["messages"] = with_schema(messages, strict)
    if model.reasoning_effort:
        body["reasoning_effort"] = model.reasoning_effort
    if model.reasons:
        return body | {"max_completion_tokens": most_output}
    return body | {"max_tokens": most_output, "temperature": 0}


@lru_cache(maxsize=32)
def _strict_schema(schema: type[BaseModel]) -> object:
    from openai import pydantic_function_tool

    return pydantic_function_tool(schema)["function"]["parameters"]
