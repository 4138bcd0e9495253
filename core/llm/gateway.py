"""The one way to a model: redacted, cached, within the budget, and retried where that can help."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from core.base.text import as_text, digest
from core.base.workspace import Access
from core.llm import budget, cache
from core.llm.failures import ModelError
from core.llm.models import Model, Models, Tier, likely_tokens
from core.llm.replies import ChatReply, EmbeddingReply, Reply, Shape, Usage, parse

if TYPE_CHECKING:
    from core.llm.endpoint import Endpoint, Send

Received = TypeVar("Received", bound=Reply)
Redact = Callable[[str], str]

NO_ENDPOINT = "No model is set up. Set an endpoint and a model on the Judge page."
_ATTEMPTS = 3
_FIRST_WAIT_S = 0.25
_LONGEST_WAIT_S = 60
_REASONING_TOKENS = 4000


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
) -> Answer[Shape]:
    """Make one structured chat call, or raise a `ModelError`. Never call it inside a write.

    `stage` names the spending in charts. `redact` is `Redactor.of(ctx).text`, which lies above this
    package. `run_ids` are the runs whose text is in `messages`, so that forgetting one erases the answer.
    """
    with access.read() as ctx:
        models = Models.load(ctx)
        chosen = model if isinstance(model, Model) else models.choose(model)
        if chosen is None or not models.base_url:
            raise ModelError("no endpoint", NO_ENDPOINT)
        sent = [{"role": message.role, "content": redact(message.content)} for message in messages]
        most_output = max_tokens + _REASONING_TOKENS * chosen.reasons
        body = _chat_body(models, chosen, sent, schema, most_output)
        request = digest([models.base_url, body])
        known = cache.find(ctx, request)
    if known is not None:
        with access.write() as ctx:
            budget.count_cache_hit(ctx, stage, chosen.name)
            if cache.find(ctx, request) is not None:
                cache.keep(ctx, request, known, run_ids)
        return Answer(schema.model_validate_json(known), chosen.name, cached=True)

    from core.llm.endpoint import Endpoint

    key = access.workspace.settings.model_api_key
    endpoint = Endpoint(models.base_url, key, "VETLOOP_MODEL_API_KEY", models.timeout_s)
    call = _Call(access, stage, chosen, as_text(body), most_output)
    reply, reserved = call.make(
        endpoint, lambda client: client.chat.completions.with_streaming_response.create(**body), ChatReply
    )
    value = None
    try:
        value = reply.answer(schema, endpoint.masked)
        return Answer(value, chosen.name, cached=False)
    finally:
        # One commit, so that an answer that was paid for is never asked for again.
        with access.write() as ctx:
            budget.settle(ctx, reserved, *call.cost(reply))
            if value is not None:
                cache.keep(ctx, request, value.model_dump_json(by_alias=True), run_ids)


def embed(
    access: Access,
    base_url: str,
    model: Model,
    texts: Sequence[str],
    *,
    redact: Redact,
    timeout_s: float = 30,
) -> list[list[float]]:
    """Make one metered embeddings call, with the key in VETLOOP_EMBEDDING_API_KEY.

    Nothing of it is stored.
    """
    from core.llm.endpoint import Endpoint

    if not base_url:
        raise ModelError("no endpoint", "No endpoint for embeddings is set.")
    key = access.workspace.settings.embedding_api_key
    endpoint = Endpoint(base_url, key, "VETLOOP_EMBEDDING_API_KEY", timeout_s)
    sent = [redact(text) for text in texts]
    call = _Call(access, "embeddings", model, as_text(sent), most_output=0)
    reply, reserved = call.make(
        endpoint,
        lambda client: client.embeddings.with_streaming_response.create(
            model=model.name, input=sent, encoding_format="float"
        ),
        EmbeddingReply,
    )
    with access.write() as ctx:
        budget.settle(ctx, reserved, *call.cost(reply))
    return reply.vectors(len(sent))


def _chat_body(
    models: Models, model: Model, messages: list[dict[str, str]], schema: type[Shape], most_output: int
) -> dict[str, Any]:
    strict = _strict_schema(schema)
    body: dict[str, Any] = {"model": model.name, "messages": messages}
    if models.enforces_schema:
        described = {"name": "answer", "strict": True, "schema": strict}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    else:
        body["response_format"] = {"type": "json_object"}
        ending = f"\n\nAnswer with one JSON object that fits this schema:\n{as_text(strict)}"
        body["messages"] = [messages[0] | {"content": messages[0]["content"] + ending}, *messages[1:]]
    if model.reasons:
        return body | {"max_completion_tokens": most_output}
    return body | {"max_tokens": most_output, "temperature": 0}


@lru_cache(maxsize=32)
def _strict_schema(schema: type[BaseModel]) -> object:
    from openai import pydantic_function_tool

    return pydantic_function_tool(schema)["function"]["parameters"]


@dataclass(frozen=True)
class _Call:
    access: Access
    stage: str
    model: Model
    text: str
    most_output: int

    def make(
        self, endpoint: "Endpoint", send: "Send", shape: type[Received]
    ) -> tuple[Received, budget.Reservation]:
        """Make the call, with retries where they can help.

        Each attempt has a reservation of its own. The caller settles the last.
        """
        # No token is shorter than a byte, so the real cost cannot be above this.
        most = self.model.cost(len(self.text.encode()), self.most_output)
        attempt = 0
        while True:
            attempt += 1
            try:
                with self.access.write() as ctx:
                    if not budget.spent_today(ctx).calls:  # Once a day, since it reads the whole cache.
                        cache.drop_unused(ctx)
                    reserved = budget.reserve(ctx, self.stage, self.model.name, most)
            except ModelError:
                with self.access.write() as ctx:
                    budget.announce_spent(ctx)
                raise
            try:
                return parse(endpoint.request(send), shape), reserved
            except ModelError as error:
                # The provider may bill for an answer that never arrived whole.
                if error.kind not in ("timeout", "bad JSON", "wrong shape"):
                    with self.access.write() as ctx:
                        budget.settle(ctx, reserved, 0)
                backoff = _FIRST_WAIT_S * 4 ** (attempt - 1)
                wait = backoff if error.retry_after_s is None else error.retry_after_s
                passing = error.kind in ("rate limit", "server error", "unreachable")
                if not passing or attempt == _ATTEMPTS or wait > _LONGEST_WAIT_S:
                    raise
            time.sleep(wait)

    def cost(self, reply: Reply) -> tuple[float, int]:
        """The call's cost in dollars and tokens.

        What the endpoint does not report is not taken to be free.
        """
        usage = reply.usage or Usage()
        read = usage.prompt_tokens or likely_tokens(self.text)
        written = self.most_output if usage.completion_tokens is None else usage.completion_tokens
        return self.model.cost(read, written), read + written
