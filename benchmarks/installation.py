"""An empty installation on either database, for one benchmark."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks.load.databases import Postgres
from core.base.settings import Settings


def clear_settings() -> None:
    """Remove Vetloop's variables from the environment, since they might name a real installation."""
    for name in [name for name in os.environ if name.startswith("VETLOOP_")]:
        del os.environ[name]


@contextmanager
def installation(database: str) -> Iterator[Settings]:
    """Its settings are also put in the environment, where every command that is started finds them."""
    clear_settings()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        (folder := Path(name)).chmod(0o711)  # PostgreSQL may run as another user.
        if database == "postgresql":
            os.environ |= stack.enter_context(closing(Postgres(folder, folder))).variables
        yield Settings(home=folder / "home")
