"""How close texts are to a task. Vectors are kept in SQL, and copied from there into the index."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from sqlmodel import col, delete, select

from core.base.postponing import write_soon
from core.base.text import digest
from core.base.workspace import Access, Context, Workspace
from core.guidance.index import DamagedIndexError, Index, Shelf
from core.guidance.pools import Pools
from core.llm.embedder import PROBE, Embedder
from core.llm.embedding_ngrams import Vectors
from core.runs.redaction import Redactor
from db.bulk import chunks, insert_rows
from db.tables.guidance import VectorRow

_FLOAT = "<f4"
# Searches wait while a batch goes in.
_BATCH = 128


@dataclass(frozen=True)
class Similarity:
    """Comparisons of texts by the project's embedder.

    It is made inside a transaction, and used after it. Texts come by their fingerprint.
    """

    access: Access
    project_key: int
    embedder: Embedder
    redactor: Redactor

    @classmethod
    def of(cls, ctx: Context) -> Self:
        return cls(ctx.access, ctx.project_key, Embedder.of(ctx), Redactor.of(ctx))

    def between(self, text: str, others: list[str]) -> list[float]:
        """The similarity of `text` to each of `others`.

        It is for texts that are not worth indexing, such as the tasks of recent runs.
        """
        return self.best_of([text], others)

    def best_of(self, texts: list[str], others: list[str]) -> list[float]:
        """For each of `others`, its similarity to the closest of `texts`."""
        if not others:
            return []
        vectors = self.embedder.embed([*texts, *others], self.redactor.text)
        return [float(row.max()) for row in vectors[len(texts) :] @ vectors[: len(texts)].T]

    def nearest(self, task: str, texts: Mapping[str, str], count: int) -> dict[str, float]:
        """The closest of `texts`, by fingerprint and highest first."""
        if not (texts and count):
            return {}
        [vector] = self.embedder.embed([task], self.redactor.text)
        index, shelf = self.access.workspace.service(Index), self._shelf(vector)
        with suppress(DamagedIndexError):
            self._fill(index, shelf, texts)
            return index.nearest(shelf, vector, texts, count)
        self._fill(index, shelf, texts)
        return index.nearest(shelf, vector, texts, count)

    def prepare(self, texts: Mapping[str, str]) -> None:
        """Load the model and index these, before a caller needs them."""
        [vector] = self.embedder.embed([PROBE], self.redactor.text)
        self._fill(self.access.workspace.service(Index), self._shelf(vector), texts)

    def _shelf(self, vector: Vectors) -> Shelf:
        # The size is part of the name, since a local server can swap its model and keep the address.
        return Shelf(self.project_key, f"{self.embedder.space}-{len(vector)}")

    def _fill(self, index: Index, shelf: Shelf, texts: Mapping[str, str]) -> None:
        if not isinstance(texts, Pools):
            self._add_missing(index, shelf, texts)
            return
        filling = index.filling(shelf)
        if unknown := [pool for pool in texts.pools if pool.held_by is not filling]:
            self._add_missing(index, shelf, {key: text for pool in unknown for key, text in pool.items()})
            for pool in unknown:
                pool.held_by = filling

    def _add_missing(self, index: Index, shelf: Shelf, texts: Mapping[str, str]) -> None:
        adding = self.access.workspace.service(_locks)[shelf]
        for batch in chunks(sorted(index.missing(shelf, texts)), _BATCH):
            with adding:
                if wanted := index.missing(shelf, batch):
                    index.add(shelf, self._vectors(shelf, {key: texts[key] for key in sorted(wanted)}))

    def _vectors(self, shelf: Shelf, texts: dict[str, str]) -> dict[str, Vectors]:
        with self.access.read() as ctx:
            vectors = _stored(ctx, shelf, list(texts))
        if new := [key for key in texts if key not in vectors]:
            made = self.embedder.embed([texts[key] for key in new], self.redactor.text)
            vectors |= zip(new, made, strict=True)
            write_soon(self.access, lambda ctx: _store(ctx, shelf, {key: vectors[key] for key in new}))
        return vectors


def forget_vectors(ctx: Context, texts: Iterable[str]) -> None:
    mine = delete(VectorRow).where(col(VectorRow.project_key) == ctx.project_key)
    for keys in chunks(map(digest, texts)):
        ctx.session.exec(mine.where(col(VectorRow.text_digest).in_(keys)))


def _stored(ctx: Context, shelf: Shelf, keys: list[str]) -> dict[str, Vectors]:
    query = select(VectorRow.text_digest, VectorRow.vector).where(
        VectorRow.project_key == ctx.project_key,
        VectorRow.space == shelf.space,
        col(VectorRow.text_digest).in_(keys),
    )
    return {key: np.frombuffer(vector, _FLOAT) for key, vector in ctx.session.exec(query)}


def _store(ctx: Context, shelf: Shelf, vectors: dict[str, Vectors]) -> None:
    """Store the vectors that SQL lacks.

    Another process may have stored some meanwhile. An earlier embedder's vectors go.
    """
    mine = delete(VectorRow).where(col(VectorRow.project_key) == ctx.project_key)
    ctx.session.exec(mine.where(col(VectorRow.space) != shelf.space))
    stored = _stored(ctx, shelf, list(vectors))
    place = {"project_key": ctx.project_key, "space": shelf.space}
    rows = [
        place | {"text_digest": key, "vector": vector.astype(_FLOAT).tobytes()}
        for key, vector in vectors.items()
        if key not in stored
    ]
    insert_rows(ctx.session, VectorRow, rows)


def _locks(_workspace: Workspace) -> defaultdict[Shelf, threading.Lock]:
    """A lock for each shelf, so that two calls do not pay for the same vectors."""
    return defaultdict(threading.Lock)
