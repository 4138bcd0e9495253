"""One question to a chat model, adapted to what the endpoint refuses or ignores until it is answered."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from core.base.text import as_text
from core.base.workspace import Context
from core.llm import truncation
from core.llm.calls import Line, Paid
from core.llm.endpoint import Send
from core.llm.failures import ModelError
from core.llm.learnt import Thinking
from core.llm.prices import is_provider
from core.llm.replies import ChatReply, Shape, Usage
from vetloop_sdk.agent.quirks import Quirks, limit_key

Body = dict[str, Any]
Keep = Callable[[Context, Shape], None]

# The room for thinking shrinks to what the budget has left, but not below this or the usual.
_LEAST_ROOM = 1000
_PADDING = "\n\nThis line is only here to make the prompt longer by some tokens, and it asks for nothing."
_PROBE_TOKENS = 16
_ABOUT_EFFORT = re.compile(r"think|reasoning|effort", re.IGNORECASE)


@dataclass(frozen=True)
class Chat(Generic[Shape]):
    """`body` is the request as the settings make it. `answer_tokens` is its limit, less room to think."""

    line: Line
    body: Body
    schema: type[Shape]
    answer_tokens: int

    def answer(self, keep: Keep[Shape]) -> Shape:
        """The model's answer. `keep` commits with its cost, so that what was paid for is not asked again."""
        learnt = self.line.learnt()
        usual = learnt.thinking_of(self.line.model).get(self.line.stage, Thinking()).tokens
        least = self.answer_tokens + max(_LEAST_ROOM, round(usual))
        quirks, tried = learnt.quirks, []
        # It ends, since no request is sent twice, and there are few quirks.
        while True:
            tried.append(sent := quirks.apply(self.body))
            try:
                paid = self._call(sent, least)
            except ModelError as error:
                if error.kind != "rejected":
                    raise
                # This is remembered only once a request gets through, since the words may mislead.
                quirks = quirks.after_refusal(sent, error.said)
                if quirks.apply(self.body) in tried:
                    raise self._lasting(error) from None
                continue
            self._check_prompt_was_read(sent, paid, quirks)
            outcome = self._read(sent, paid)
            if not isinstance(outcome, ModelError):
                return self._accept(paid, quirks, outcome, keep)
            quirks = self._after_failure(quirks, sent, paid.reply, outcome)
            self._book(paid, quirks)
            if quirks.apply(self.body) in tried:
                raise outcome

    def _lasting(self, refusal: ModelError) -> ModelError:
        """A refusal that no change gets past. One that speaks of thinking is of the effort, if one is set."""
        model = self.line.model
        if model.reasoning_effort and _ABOUT_EFFORT.search(refusal.said.replace(model.name, "")):
            why = f"The model refuses its reasoning effort. Change it or unset it. {refusal}"
            return ModelError("bad setting", why)
        return refusal

    def _call(self, sent: Body, least: int) -> Paid[ChatReply]:
        key = str(limit_key(sent))

        def send(limit: int) -> Send:
            body: Body = sent | {key: limit}
            return lambda client: client.chat.completions.with_streaming_response.create(**body)

        return self.line.call(as_text(sent), send, ChatReply, most=sent[key], least=least)

    def _read(self, sent: Body, paid: Paid[ChatReply]) -> Shape | ModelError:
        try:
            if paid.reply.cut_off and paid.attempt.limit < sent[str(limit_key(sent))]:
                why = "What was left of today's budget gave the model too few tokens to think in."
                return ModelError("budget spent", f"{why} Raise it on the Judge page, or wait a day.")
            return paid.reply.answer(self.schema, self.line.endpoint.masked, _prompt(sent))
        except ModelError as error:
            return error

    def _after_failure(self, quirks: Quirks, sent: Body, reply: ChatReply, error: ModelError) -> Quirks:
        if error.kind == "cut off" and reply.cut_by_thinking:
            return quirks.plus("thinks")
        # An endpoint that enforced the schema could send neither, so the model may never have seen it.
        never_told = error.kind == "bad JSON" and reply.text and "json" not in _prompt(sent).lower()
        if (error.kind == "wrong shape" or never_told) and "json_schema" in sent.get("response_format", {}):
            return quirks.plus("schema_in_prompt")
        return quirks

    def _accept(self, paid: Paid[ChatReply], quirks: Quirks, value: Shape, keep: Keep[Shape]) -> Shape:
        line = self.line

        def book(ctx: Context) -> None:
            line.settle(ctx, paid.attempt, paid.reply)
            thought = paid.reply.thinking_tokens
            line.learn(
                ctx, lambda known: known.with_quirks(quirks).with_thinking(line.model, line.stage, thought)
            )
            keep(ctx, value)

        line.write(book)
        return value

    def _check_prompt_was_read(self, sent: Body, paid: Paid[ChatReply], quirks: Quirks) -> None:
        prompt, reported = _prompt(sent), _reported(paid)
        if not truncation.may_be_cut(prompt, reported) or truncation.counts_characters(
            sent, prompt, paid.reply
        ):
            return
        if is_provider(self.line.endpoint.base_url):  # It refuses a prompt that is too long.
            return
        self._book(paid, quirks)  # Or the next call might wait for this one's reservation.
        if self._count_of_longer(sent) == reported:
            raise truncation.prompt_cut(prompt, reported)

    def _count_of_longer(self, sent: Body) -> int | None:
        """The tokens reported for a slightly longer prompt. They stay the same only if both were cut."""
        *earlier, last = sent["messages"]
        longer = {"messages": [*earlier, last | {"content": last["content"] + _PADDING}]}
        try:
            paid = self._call(sent | longer | {str(limit_key(sent)): _PROBE_TOKENS}, _PROBE_TOKENS)
        except ModelError as error:
            if error.kind == "rejected":  # An endpoint that checks a request so closely drops nothing.
                return None
            raise
        self.line.write(lambda ctx: self.line.settle(ctx, paid.attempt, paid.reply))
        return _reported(paid)

    def _book(self, paid: Paid[ChatReply], quirks: Quirks) -> None:
        def book(ctx: Context) -> None:
            self.line.settle(ctx, paid.attempt, paid.reply)
            self.line.learn(ctx, lambda known: known.with_quirks(quirks))

        self.line.write(book)


def _reported(paid: Paid[ChatReply]) -> int:
    return (paid.reply.usage or Usage()).read or 0


def _prompt(sent: Body) -> str:
    return "\n".join(message["content"] for message in sent["messages"])
