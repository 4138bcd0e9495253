"""What a server process starts and stops beside its requests."""

import gc
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module

from core.audits.estimate import true_rate
from core.base.projects import latest_projects
from core.base.rights import OWN_NAME
from core.base.workspace import Workspace
from core.guidance.warming import keep_index_warm
from core.monitoring.agenda import agenda
from core.monitoring.diagnosing import keep_current
from core.monitoring.trend import success_trend
from core.service.watching import keep_watch
from core.service.worker import start_jobs

_log = logging.getLogger(__name__)

_PROJECTS_PREPARED = 10


@contextmanager
def serving(workspace: Workspace, load_pages: Callable[[], object]) -> Iterator[None]:
    starter = threading.Thread(target=_start, args=[workspace, load_pages], name="vetloop-start", daemon=True)
    starter.start()
    with closing(workspace):
        yield
        starter.join()


def prepare_for_visitors(workspace: Workspace, load_pages: Callable[[], object]) -> None:
    """So that the first of them waits no longer than the rest."""
    with workspace.read() as session:
        projects = latest_projects(session, _PROJECTS_PREPARED)
    if projects:
        load_pages()
        import_module("scipy.stats")
        # A full collection would walk all that these imports made, in the middle of somebody's page.
        gc.freeze()
    for project in projects:
        keep_current(access := workspace.access(project, OWN_NAME))
        with access.read() as ctx:
            agenda(ctx)
            success_trend(ctx)
            true_rate(ctx)


def _start(workspace: Workspace, load_pages: Callable[[], object]) -> None:
    """Each is slow to import, so they run after the server has begun to answer."""
    for start in (start_jobs, keep_watch, keep_index_warm, lambda at: prepare_for_visitors(at, load_pages)):
        try:
            start(workspace)
        except Exception:
            _log.exception("Part of the server's start failed")
