"""Reading what an endpoint sent back. Anything short of a valid answer is a failure with a name."""

from collections.abc import Callable
from typing import Annotated, TypeVar

import orjson
from pydantic import BaseModel, Field, ValidationError

from core.base.errors import explain
from core.base.text import opening
from core.llm.failures import ModelError

Shape = TypeVar("Shape", bound=BaseModel)
_Tokens = Annotated[int, Field(ge=0, lt=2**31)]


class Usage(BaseModel):
    prompt_tokens: _Tokens | None = None
    completion_tokens: _Tokens | None = None


class Reply(BaseModel):
    usage: Usage | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class ChatReply(Reply):
    choices: Annotated[list[_Choice], Field(min_length=1)]

    def answer(self, schema: type[Shape], masked: Callable[[str], str]) -> Shape:
        choice = self.choices[0]
        if choice.message.refusal or choice.finish_reason == "content_filter":
            why = opening(masked(choice.message.refusal or "its content filter stopped it"), 200)
            raise ModelError("refusal", f"The model refused: {why}")
        if choice.finish_reason == "length":
            raise ModelError("cut off", "The model ran out of tokens before it finished its answer.")
        content = choice.message.content or ""
        try:
            # Written out again first, so that no escape can hide the key.
            return schema.model_validate_json(masked(orjson.dumps(orjson.loads(content)).decode()))
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            why = opening(masked(content), 120) or "it is empty"
            failure = ModelError("bad JSON", f"The model's answer is not JSON: {why}")
        except ValidationError as error:
            off_scale = any(fault["type"] == "literal_error" for fault in error.errors())
            why = f"The model's answer does not fit: {opening(explain(error), 300)}"
            failure = ModelError("off scale" if off_scale else "wrong shape", why)
        raise failure


class _Vector(BaseModel):
    index: int = 0
    embedding: Annotated[list[Annotated[float, Field(allow_inf_nan=False)]], Field(min_length=1)]


class EmbeddingReply(Reply):
    data: list[_Vector]

    def vectors(self, count: int) -> list[list[float]]:
        vectors = [one.embedding for one in sorted(self.data, key=lambda one: one.index)]
        if len(vectors) != count or len({len(vector) for vector in vectors}) > 1:
            raise ModelError("wrong shape", "The endpoint did not send one vector of one size for each text.")
        return vectors


def parse(body: bytes, shape: type[Shape]) -> Shape:
    try:
        return shape.model_validate_json(body)
    except ValidationError:
        failure = ModelError("bad JSON", "The reply is not in OpenAI's format. Check the endpoint's address.")
    raise failure
