"""What a server keeps an eye on between jobs: rollouts, traces, conversations, falls, notices and the outbox.

Every server may do so at once. Each reads outside a write, and checks inside one that nobody acted first.
"""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import timedelta

from sqlmodel import col, func, select

from core.base.delivery import deliver_due, projects_with_mail
from core.base.errors import UnavailableError
from core.base.history import last_decision
from core.base.rights import OWN_NAME
from core.base.webhook import Webhook
from core.base.workspace import Access, Context, Workspace
from core.intake.conversations import join_ended, projects_with_turns
from core.intake.folding import fold_quiet, projects_with_open_traces
from core.mining.job import last_mining_job, start_mining
from core.monitoring.notices import announce_notices
from core.policies import versions
from core.policies.falls.reviewing import review_falls
from core.policies.falls.store import open_falls
from core.policies.rollouts.steering import steer
from core.policies.rollouts.store import projects_rolling_out
from core.runs.arrivals import last_arrival
from core.runs.reindexing import projects_to_reindex, reindex_some
from db.columns import now
from db.tables.base import ProjectRow, SettingRow
from db.tables.scoring import ObservationRow, SeriesRow

_log = logging.getLogger(__name__)

# A watch rests this many times as long as it worked, which bounds what it takes from ingest.
_REST = 10
_WAIT_AT_STOP_S = 5
_NEW_FALL = timedelta(hours=1)


def check_for_fall(access: Access) -> None:
    """Bring the falls up to date. A new one starts mining, even if a page was the first to find it."""
    review_falls(access)
    with access.read() as ctx:
        due = _has_unmined_fall(ctx)
    if due:
        with access.write() as ctx:
            if _has_unmined_fall(ctx):
                start_mining(ctx, automatic=True)


def _has_unmined_fall(ctx: Context) -> bool:
    """Mining costs money. A fall that came back has had its pass, and labels on runs may be experiments."""
    new = [
        fall.changed_at
        for fall in open_falls(ctx)
        if now() - fall.changed_at < _NEW_FALL and not fall.reopened
        if not fall.basis.after or versions.find(ctx, fall.basis.after[0])
    ]
    job = last_mining_job(ctx) if new else None
    return bool(new) and (job is None or job.created_at < max(new))


def _any_news(ctx: Context) -> Hashable:
    """Also each minute, since waiting periods run out."""
    return last_arrival(ctx), last_decision(ctx), time.time() // 60


def _newer_scores(ctx: Context) -> Hashable:
    """Also each quarter of an hour, for the scores of older runs."""
    newest = select(func.max(ObservationRow.started_at)).where(ObservationRow.series_key == SeriesRow.key)
    each = select(newest.scalar_subquery()).where(SeriesRow.project_key == ctx.project_key)
    return tuple(ctx.session.exec(each.order_by(col(SeriesRow.key)))), last_decision(ctx), time.time() // 900


def _projects_with_scores(workspace: Workspace) -> list[str]:
    with workspace.read() as session:
        return list(
            session.exec(
                select(ProjectRow.name).where(col(ProjectRow.key).in_(select(SeriesRow.project_key)))
            )
        )


def _projects_with_a_webhook(workspace: Workspace) -> list[str]:
    with workspace.read() as session:
        return list(
            session.exec(
                select(ProjectRow.name).join(SettingRow).where(SettingRow.section == Webhook.section)
            )
        )


@dataclass(frozen=True)
class Watch:
    """`work` is skipped in a project while its `news` stays the same."""

    work: Callable[[Access], object]
    projects: Callable[[Workspace], list[str]]
    every_s: float
    news: Callable[[Context], Hashable] | None = None
    rest: float = _REST


WATCHES = [
    Watch(steer, projects_rolling_out, 1, _any_news),
    # Its time goes into waiting for the receiver, so it needs no rest.
    Watch(deliver_due, projects_with_mail, 1, rest=0),
    Watch(join_ended, projects_with_turns, 5),
    Watch(fold_quiet, projects_with_open_traces, 5),
    Watch(reindex_some, projects_to_reindex, 5, rest=3),
    Watch(check_for_fall, _projects_with_scores, 10, _newer_scores),
    Watch(announce_notices, _projects_with_a_webhook, 30),
]


def keep_watch(workspace: Workspace) -> None:
    workspace.service(Watcher)


class Watcher:
    """A thread for each watch, so that a slow one never delays a rollback."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._keep, args=[watch], name="vetloop-watch", daemon=True)
            for watch in WATCHES
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(_WAIT_AT_STOP_S)

    def _keep(self, watch: Watch) -> None:
        seen: dict[str, Hashable] = {}
        pause, took = watch.every_s, 0.0
        while not self._stopping.wait(pause):
            began = time.monotonic()
            for project in _logged(watch, watch.projects, self._workspace) or []:
                if self._stopping.is_set():
                    return
                _logged(watch, _visit, watch, self._workspace.access(project, OWN_NAME), seen)
            # One slow pass, such as the first with its imports, is no sign of load.
            before, took = took, time.monotonic() - began
            pause = max(watch.every_s, min(min(before, took) * watch.rest, 60 * watch.every_s))


def _visit(watch: Watch, access: Access, seen: dict[str, Hashable]) -> None:
    with access.read() as ctx:
        news = watch.news(ctx) if watch.news else object()
    if seen.get(access.project) != news:
        watch.work(access)
        seen[access.project] = news


def _logged(watch: Watch, step: Callable[..., list[str] | None], *arguments: object) -> list[str] | None:
    try:
        return step(*arguments)
    except UnavailableError as error:
        _log.warning("%s waits: %s", watch.work.__name__, error)
    except Exception:
        _log.exception("%s failed", watch.work.__name__)
    return None
