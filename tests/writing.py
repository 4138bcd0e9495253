"""Writes that stay open, as a long import's or a `forget`'s would in another process."""

import time
from contextlib import closing, contextmanager

from core.base.workspace import Context, Workspace
from core.runs.store import last_key
from db.database import Turn


@contextmanager
def elsewhere(access, *, arrivals=False):
    """Hold a write through a connection of its own. A decision here holds up the project's arrivals too."""
    with closing(Workspace(access.workspace.settings)) as other:
        own = other.access(access.project, "reviewer-2")
        with own.read() as ctx:
            key = ctx.project_key
        with other.database.write(Turn(own.project, arrivals)) as session:
            last_key(ctx := Context(own, key, session, own.rights()))
            yield ctx


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)
