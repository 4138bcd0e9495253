"""Embeddings calls, in batches as large as the endpoint takes."""

import re
from functools import partial

from core.base.text import as_text
from core.base.workspace import Context
from core.llm.calls import Line, Paid
from core.llm.endpoint import Send
from core.llm.failures import ModelError
from core.llm.learnt import Learnt
from core.llm.replies import EmbeddingReply

_ABOUT_BATCH = re.compile(r"batch|too many (inputs|texts)|number of inputs|array length", re.IGNORECASE)
_STATED_LIMIT = re.compile(r"(?:larger than|more than|at most|max\w*\b[a-z ]*) ?(\d{1,4})\b", re.IGNORECASE)


def embed_in_batches(line: Line, texts: list[str]) -> list[list[float]]:
    size = line.learnt().most_texts
    vectors: list[list[float]] = []
    while batch := texts[len(vectors) :][:size]:
        try:
            paid = line.call(as_text(batch), lambda _: _send(line, batch), EmbeddingReply)
        except ModelError as error:
            if error.kind != "rejected" or len(batch) == 1 or not _ABOUT_BATCH.search(error.said):
                raise
            stated = [int(number) for number in _STATED_LIMIT.findall(error.said)]
            size = next((number for number in stated if 0 < number < len(batch)), len(batch) // 2)
            continue
        line.write(partial(_book, line, paid, size))
        vectors += paid.reply.vectors(len(batch))
    if len({len(vector) for vector in vectors}) > 1:
        raise ModelError("wrong shape", "The endpoint did not send vectors of one size.")
    return vectors


def _book(line: Line, paid: Paid[EmbeddingReply], most_texts: int | None, ctx: Context) -> None:
    line.settle(ctx, paid.attempt, paid.reply)
    if most_texts:
        line.learn(ctx, partial(Learnt.model_copy, update={"most_texts": most_texts}))


def _send(line: Line, texts: list[str]) -> Send:
    return lambda client: client.embeddings.with_streaming_response.create(
        model=line.model.name, input=texts, encoding_format="float"
    )
