"""The way into stored data: a workspace gives access to a project, and access opens a context."""

import getpass
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import bindparam
from sqlmodel import Session, select

from core.base.errors import InvalidError
from core.base.projects import check_room_for_project
from core.base.rights import EVERYTHING, NARROW_NEEDS, Need, Rights
from core.base.settings import Settings, read_settings
from core.base.storage import open_database, reported
from db.database import Turn
from db.tables.base import ProjectRow
from db.tables.team import PersonRow
from db.trouble import OutOfTurnError

DEFAULT_PROJECT = "default"
_LONGEST_NAME = 100
# No row has this key, so a project that was never written to reads as empty.
_NO_PROJECT = 0
# Built once, since building a statement costs more than running this one.
_KEY_BY_NAME = select(ProjectRow.key).where(ProjectRow.name == bindparam("name"))

Service = TypeVar("Service")
Result = TypeVar("Result")


class Workspace:
    """One data folder, with its database and the long-lived services that work on it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.home = settings.home
        self.database = open_database(settings)
        self._services: dict[Callable[[Workspace], Any], Any] = {}
        self._starting = threading.RLock()
        self._closing = ExitStack()
        self._closing.callback(self.database.close)

    def access(self, project: str, actor: str) -> "Access":
        """Access to a project with all rights, for whoever holds the data folder.

        `core.team` gives access to everyone else.
        """
        return Access(self, checked_name(project, "project"), checked_name(actor, "reviewer"))

    @contextmanager
    def read(self, *, wait_s: float | None = None) -> Iterator[Session]:
        """Open a read transaction for what spans projects. It checks no rights."""
        with reported(brief=wait_s is not None), self.database.read(wait_s=wait_s) as session:
            yield session

    def projects(self) -> list[str]:
        with self.read() as session:
            return list(session.exec(select(ProjectRow.name).order_by(ProjectRow.name)))

    def service(self, start: Callable[["Workspace"], Service]) -> Service:
        """The one instance that `start` makes. If it has `close`, it is closed with the workspace."""
        if start not in self._services:
            with self._starting:
                if start not in self._services:
                    self._services[start] = started = start(self)
                    if close := getattr(started, "close", None):
                        self._closing.callback(close)
        service: Service = self._services[start]
        return service

    def close(self) -> None:
        self._closing.close()
        self._services.clear()


@dataclass(frozen=True)
class Context:
    """One actor in one project, inside one transaction. The engine's functions take this."""

    access: "Access"
    project_key: int
    session: Session
    rights: Rights

    def may(self, need: Need) -> bool:
        return need in self.rights.needs

    def require(self, need: Need) -> None:
        self.rights.require(need)

    @property
    def actor(self) -> str:
        return self.access.actor

    @property
    def workspace(self) -> Workspace:
        return self.access.workspace


@dataclass(frozen=True)
class Access:
    """One actor in one project. Work that spans several transactions, or waits for a model, takes this."""

    workspace: Workspace
    project: str
    actor: str
    # None for a person who signed in: their role is then read anew in each transaction.
    given: Rights | None = EVERYTHING
    errand: Need | None = None  # The released name of `admitted_for`.

    @property
    def admitted_for(self) -> Need | None:
        """The narrow need, such as sending runs, that stands in for the right to read and write."""
        return self.errand

    @contextmanager
    def read(self, *, wait_s: float | None = None) -> Iterator[Context]:
        """Open a read transaction. Only a scrub of PostgreSQL makes one wait, and `wait_s` limits that."""
        with self.workspace.read(wait_s=wait_s) as session:
            project_key = self._find_project(session)
            rights = self._rights_in(session, project_key)
            rights.require(self.admitted_for or "read")
            yield Context(self, project_key or _NO_PROJECT, session, rights)

    @contextmanager
    def write(self, need: Need = "review", *, wait_s: float | None = None) -> Iterator[Context]:
        """Open a write transaction, which commits on leaving unless an exception is raised.

        The project's other writes wait for it, and on SQLite those of all projects, so be brief.

        `need` is "read" only for what reading itself stores, such as a cache.
        """
        database = self.workspace.database
        with reported(brief=wait_s is not None), database.write(Turn(self.project), wait_s=wait_s) as session:
            project_key = self._find_project(session)
            rights = self._rights_in(session, project_key)
            rights.require(self.admitted_for or need)
            yield Context(self, project_key or self._create_project(session), session, rights)

    def receive(self, work: Callable[[Context], Result], *, wait_s: float | None = None) -> Result:
        """Do the work of ingest in a write. On PostgreSQL, the project's decisions go on beside it.

        If it turns out to change more than runs and scores, it is undone, and repeated as a decision.
        """
        writing = self.workspace.database.write(Turn(self.project, arrivals=True), wait_s=wait_s)
        with suppress(OutOfTurnError), reported(brief=wait_s is not None), writing as session:
            if project_key := self._find_project(session):
                rights = self._rights_in(session, project_key)
                rights.require(self.admitted_for or "review")
                return work(Context(self, project_key, session, rights))
        with self.write(wait_s=wait_s) as ctx:
            return work(ctx)

    def rights(self) -> Rights:
        if self.given:
            return self.given
        with self.workspace.read() as session:
            return self._rights_in(session, self._find_project(session))

    def admitted_to(self, need: Need) -> "Access":
        """This access for one call. A narrow need opens transactions, but other needs are still checked."""
        self.rights().require(need)
        return replace(self, errand=need) if need in NARROW_NEEDS else self

    def _rights_in(self, session: Session, project_key: int | None) -> Rights:
        if self.given:
            return self.given
        person = session.get(PersonRow, (project_key or _NO_PROJECT, self.actor))
        return Rights.of_role(person.role if person else None)

    def _find_project(self, session: Session) -> int | None:
        return session.connection().scalar(_KEY_BY_NAME, {"name": self.project})

    def _create_project(self, session: Session) -> int:
        check_room_for_project(session, self.project)
        project = ProjectRow(name=self.project)
        session.add(project)
        session.flush()
        return project.key


def open_workspace() -> Workspace:
    """The workspace that the environment names, shared by the whole process."""
    return _workspace_for(read_settings())


def local_user() -> str:
    """Who acts, until they give another name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "reviewer"


@cache
def _workspace_for(settings: Settings) -> Workspace:
    return Workspace(settings)


def checked_name(name: str, what: str, longest: int = _LONGEST_NAME) -> str:
    name = name.strip()
    if not name or len(name) > longest or not name.isprintable():
        raise InvalidError(f"A {what}'s name takes 1 to {longest} printable characters.")
    return name
