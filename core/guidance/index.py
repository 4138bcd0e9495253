"""The Chroma index. It holds only copies, so whenever it is in doubt it is thrown away."""

import shutil
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import filterfalse
from typing import TYPE_CHECKING
from uuid import uuid4

import httpx
import numpy as np
from filelock import FileLock, Timeout

from core.base.errors import UnavailableError
from core.base.text import digest
from core.base.workspace import Workspace
from core.llm.embedding_ngrams import Vectors

if TYPE_CHECKING:
    import chromadb
    from chromadb.api.client import Client

# Naming this many ids costs more than a wider search without them.
_MANY = 1000
_WIDEST_SEARCH = 400
# One more result costs about as much as naming this many ids.
_IDS_FOR_A_RESULT = 25
# The fewest that a search follows. Among 10,000 experiences, 200 found no more of the closest five.
_CANDIDATES = 64
SERVER_TIMEOUT_S = 10.0


class DamagedIndexError(UnavailableError):
    """A failure of the index, which has been emptied and can be filled again."""


@dataclass(frozen=True)
class Shelf:
    """One project's vectors from one embedder."""

    project_key: int
    space: str


@dataclass(frozen=True)
class _Open:
    collection: "chromadb.Collection"
    held: set[str]


class Index:
    """The vector index: on the Chroma server if one is set, or else in the data folder.

    Two processes would damage one folder, so the first takes a lock and the others work in memory.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.home / "chroma"
        # Written at a clean stop. After a kill, Chroma can lose vectors and still count them.
        self._seal = workspace.home / "chroma.seal"
        self._ownership = FileLock(workspace.home / "chroma.lock", thread_local=False)
        self._server = workspace.settings.chroma_url
        if self._server:
            # Installations may share a server.
            self._prefix = f"vetloop-{digest(workspace.database.location)}"
        else:
            with suppress(Timeout):
                self._ownership.acquire(blocking=False)
            # In memory, all the workspaces of a process share one Chroma.
            self._prefix = "project" if self.on_disk else f"memory-{id(self)}"
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._shelves: dict[Shelf, _Open] = {}

    @property
    def on_disk(self) -> bool:
        return self._ownership.is_locked

    def filling(self, shelf: Shelf) -> object:
        """A token that is the same object for as long as all that was added to the shelf is still on it."""
        with self._using(shelf) as opened:
            return opened

    def missing(self, shelf: Shelf, ids: Iterable[str]) -> set[str]:
        with self._using(shelf) as opened:
            return set(filterfalse(opened.held.__contains__, ids))

    def add(self, shelf: Shelf, vectors: Mapping[str, Vectors]) -> None:
        with self._using(shelf) as opened:
            opened.collection.upsert(list(vectors), np.array(list(vectors.values())))
            opened.held.update(vectors)

    def nearest(self, shelf: Shelf, vector: Vectors, among: Collection[str], count: int) -> dict[str, float]:
        """The similarities of the `count` closest vectors, by id and highest first."""
        count = min(count, len(among))
        with self._using(shelf) as opened:
            width = 2 * count * len(opened.held) // len(among)
            if len(among) > _MANY and width <= max(_WIDEST_SEARCH, len(among) // _IDS_FOR_A_RESULT):
                found = _search(opened.collection, vector, None, width)
                if len(kept := [pair for pair in found if pair[0] in among]) >= count:
                    return dict(kept[:count])
            return dict(_search(opened.collection, vector, list(among), count))

    def check(self) -> None:
        """Store a vector, find it again and remove it."""
        shelf, vector = Shelf(0, uuid4().hex), np.ones(1, np.float32)
        self.add(shelf, {"probe": vector})
        self.nearest(shelf, vector, ["probe"], 1)
        with self._using(shelf) as opened:
            self._connected().delete_collection(opened.collection.name)
            del self._shelves[shelf]

    def close(self) -> None:
        with self._lock:
            if self._disconnect() and self.on_disk:
                self._seal.write_text(self._fingerprint())
            self._ownership.release()

    @contextmanager
    def _using(self, shelf: Shelf) -> Iterator[_Open]:
        from chromadb.errors import ChromaError

        if not self._lock.acquire(timeout=SERVER_TIMEOUT_S if self._server else -1):
            raise UnavailableError("The search index does not answer.")
        try:
            if shelf not in self._shelves:
                self._open(shelf)
            yield self._shelves[shelf]
        except Exception as error:
            # A server's client raises anything from a ValueError to a bare Exception.
            if not (self._server or isinstance(error, ChromaError)):
                raise
            self._disconnect()
            raise DamagedIndexError(f"The search index failed: {error}") from error
        finally:
            self._lock.release()

    def _open(self, shelf: Shelf) -> None:
        client, prefix = self._connected(), f"{self._prefix}-{shelf.project_key}-"
        in_memory = not (self.on_disk or self._server)
        name = prefix + shelf.space
        for other in client.list_collections():
            if other.name.startswith(prefix) and (other.name != name or in_memory):
                client.delete_collection(other.name)
        self._shelves = {
            at: kept for at, kept in self._shelves.items() if at.project_key != shelf.project_key
        }
        collection = client.get_or_create_collection(
            name, configuration={"hnsw": {"space": "ip", "ef_search": _CANDIDATES}}, embedding_function=None
        )
        # Nothing tells whether a server was killed, so each process writes anew what it needs.
        self._shelves[shelf] = _Open(
            collection, set(() if self._server else collection.get(include=[])["ids"])
        )

    def _connected(self) -> "Client":
        self._client = self._client or self._connect()
        return self._client

    def _connect(self) -> "Client":
        from chromadb.api.client import Client
        from chromadb.config import Settings

        if self.on_disk:
            if not self._seal.is_file() or self._seal.read_bytes() != self._fingerprint().encode():
                shutil.rmtree(self._folder, ignore_errors=True)
            self._seal.unlink(missing_ok=True)
        # Spelled out, since CHROMA_* variables meant for the agent would send vectors elsewhere.
        api = "fastapi.FastAPI" if self._server else "rust.RustBindingsAPI"
        settings = Settings(
            chroma_api_impl=f"chromadb.api.{api}",
            chroma_server_host=str(self._server).rstrip("/") if self._server else None,
            chroma_server_http_port=self._server.port if self._server else None,
            chroma_otel_granularity=None,
            anonymized_telemetry=False,
            is_persistent=self.on_disk,
            persist_directory=str(self._folder) if self.on_disk else "",
        )
        if not self._server:
            return Client(settings=settings)
        # A server can hang, as after a full disk. Its client has no time limit, and calls as it is built.
        httpx.get(f"{settings.chroma_server_host}/api/v2/tenants/default_tenant", timeout=SERVER_TIMEOUT_S)
        client = Client(settings=settings)
        client._server._session.timeout = SERVER_TIMEOUT_S  # type: ignore[attr-defined]
        return client

    def _disconnect(self) -> bool:
        client, self._client, self._shelves = self._client, None, {}
        if client:
            client.close()
        return client is not None

    def _fingerprint(self) -> str:
        """A digest of the folder.

        It changes if any file is deleted or written to while no process owns it.
        """
        files = {path: path.stat() for path in self._folder.rglob("*") if path.is_file()}
        return digest({str(path): [stat.st_size, stat.st_mtime_ns] for path, stat in files.items()})


def _search(
    collection: "chromadb.Collection", vector: Vectors, ids: list[str] | None, count: int
) -> list[tuple[str, float]]:
    result = collection.query(vector, ids=ids, n_results=count, include=["distances"])
    [found], [distances] = result["ids"], result["distances"] or [[]]
    return [(name, 1 - distance) for name, distance in zip(found, distances, strict=True)]
