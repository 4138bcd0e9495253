"""Keeps the index ahead of the calls, so that neither an approval nor an agent waits for the embedder."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from core.base.errors import UnavailableError
from core.base.rights import OWN_NAME
from core.base.workspace import Access, Workspace
from core.guidance.index import Index
from core.guidance.matching import Entry
from core.guidance.served import approved_entries, served_by, texts_of
from core.guidance.similarity import Similarity
from core.policies import versions
from core.proposals.store import projects_with_approved
from db.bulk import chunks

_log = logging.getLogger(__name__)

_POLL_EVERY_S = 1.0
_WAIT_AT_STOP_S = 5
_STEP = 512


def keep_index_warm(workspace: Workspace) -> None:
    workspace.service(Warmer)


class Warmer:
    """A background thread that indexes approved experiences and skills.

    It reads SQL, so it also follows other processes. With nothing approved, it loads no model.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._done: dict[str, tuple[str, Mapping[int, Entry]]] = {}
        self._stopping = threading.Event()
        # Started first, so that it is closed after this thread has stopped.
        workspace.service(Index)
        self._thread = threading.Thread(target=self._watch, name="vetloop-index", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(_WAIT_AT_STOP_S)

    def _watch(self) -> None:
        while not self._stopping.is_set():
            with _logged("any project"):
                for project in projects_with_approved(self._workspace):
                    with _logged(project):
                        self._warm(self._workspace.access(project, OWN_NAME))
            self._stopping.wait(_POLL_EVERY_S)

    def _warm(self, access: Access) -> None:
        with access.read() as ctx:
            approved, similarity = approved_entries(ctx), Similarity.of(ctx)
            if live := versions.live_key(ctx):
                served_by(ctx, live)
        space, indexed = self._done.get(access.project, ("", {}))
        if space == similarity.embedder.space and indexed is approved:
            return
        texts = texts_of(entry for entry in approved.values() if not entry.experience.mandatory)
        for some in chunks(texts.items(), _STEP):
            if self._stopping.is_set():
                return
            similarity.prepare(dict(some))
        self._done[access.project] = (similarity.embedder.space, approved)


@contextmanager
def _logged(project: str) -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:  # The pages and the API already say so.
        _log.debug("The index of %s waits: %s", project, error)
    except Exception:
        _log.exception("Could not index the experiences of %s", project)
