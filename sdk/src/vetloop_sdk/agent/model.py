"""The model as the runtime sees it, and its implementation on the openai client."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from openai import OpenAI

Purpose = Literal["plan", "decide", "choose", "value", "reflect", "check"]


@dataclass(frozen=True)
class Prompt:
    """One request to the model.

    `user` is JSON, so that tool results stay quoted. The reply must be JSON that fits `schema`.
    """

    purpose: Purpose
    system: str
    user: str
    schema: Mapping[str, Any]
    timeout_s: float

    @property
    def messages(self) -> list[Any]:
        return [{"role": "system", "content": self.system}, {"role": "user", "content": self.user}]


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    finish_reason: str | None = None


class Model(Protocol):
    @property
    def name(self) -> str: ...

    def complete(self, prompt: Prompt, /) -> Reply: ...


@dataclass(frozen=True)
class OpenAIModel:
    """Any OpenAI-compatible endpoint with `json_schema` output. Prices are for input and for output."""

    client: "OpenAI"
    name: str
    usd_per_million_tokens: tuple[float, float] | None = None
    options: Mapping[str, Any] | None = None

    def complete(self, prompt: Prompt, /) -> Reply:
        completion = self.client.chat.completions.create(
            model=self.name,
            messages=prompt.messages,
            response_format={
                "type": "json_schema",
                "json_schema": {"name": prompt.purpose, "schema": dict(prompt.schema)},
            },
            timeout=prompt.timeout_s,
            **(self.options or {}),
        )
        choice, usage, prices = completion.choices[0], completion.usage, self.usd_per_million_tokens
        text = choice.message.content or choice.message.refusal or ""
        if usage is None:
            return Reply(text, finish_reason=choice.finish_reason)
        cost = (
            (usage.prompt_tokens * prices[0] + usage.completion_tokens * prices[1]) / 1e6 if prices else None
        )
        return Reply(text, usage.prompt_tokens, usage.completion_tokens, cost, choice.finish_reason)
