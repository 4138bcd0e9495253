"""The way into stored data: a workspace gives access to a project, and access opens a context."""

import getpass
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from sqlalchemy.exc import OperationalError
from sqlmodel import Session, select

from core.base.errors import InvalidError, UnavailableError
from core.base.settings import Settings
from db.database import Database
from db.migrations import NewerDatabaseError
from db.tables.base import ProjectRow

DEFAULT_PROJECT = "default"
_LONGEST_NAME = 100
# No row has this key, so a project that was never written to reads as empty.
_NO_PROJECT = 0

Service = TypeVar("Service")


class Workspace:
    """One data folder, with its database and the long-lived services that work on it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.home = settings.home.expanduser().resolve()
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            self.database = Database(self.home / "vetloop.db")
        except NewerDatabaseError as error:
            raise UnavailableError(f"{self.home} was written by a newer Vetloop. Upgrade first.") from error
        except (OSError, OperationalError) as error:
            raise UnavailableError(f"Cannot open {self.home}: {getattr(error, 'orig', error)}") from error
        self._services: dict[Callable[[Workspace], Any], Any] = {}
        self._starting = threading.RLock()
        self._closing = ExitStack()
        self._closing.callback(self.database.close)

    def access(self, project: str, actor: str) -> "Access":
        return Access(self, _checked_name(project, "project"), _checked_name(actor, "reviewer"))

    def projects(self) -> list[str]:
        with self.database.read() as session:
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

    @contextmanager
    def read(self) -> Iterator[Context]:
        with _reported(), self.workspace.database.read() as session:
            yield Context(self, self._find_project(session) or _NO_PROJECT, session)

    @contextmanager
    def write(self) -> Iterator[Context]:
        """Commits on leaving, unless an exception does the leaving. Writers take turns, so be brief."""
        with _reported(), self.workspace.database.write() as session:
            yield Context(self, self._find_project(session) or self._create_project(session), session)

    def _find_project(self, session: Session) -> int | None:
        return session.exec(select(ProjectRow.key).where(ProjectRow.name == self.project)).first()

    def _create_project(self, session: Session) -> int:
        project = ProjectRow(name=self.project)
        session.add(project)
        session.flush()
        return project.key


def open_workspace() -> Workspace:
    """The workspace that the environment names, shared by the whole process."""
    return _workspace_for(Settings())


def local_user() -> str:
    """Who acts, until they give another name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "reviewer"


@cache
def _workspace_for(settings: Settings) -> Workspace:
    return Workspace(settings)


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise UnavailableError(f"The database did not take the request: {error.orig}.") from error


def _checked_name(name: str, what: str) -> str:
    name = name.strip()
    if not name or len(name) > _LONGEST_NAME or not name.isprintable():
        raise InvalidError(f"A {what}'s name takes 1 to {_LONGEST_NAME} printable characters.")
    return name
