"""Brings a database to the current schema. Start at `upgrade`, below."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection


class NewerDatabaseError(Exception):
    """The schema is from a release that this one does not know."""


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def known_revisions() -> list[str]:
    """The schema revisions that this release knows, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()]


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def is_current(connection: Connection) -> bool:
    revision, known = revision_of(connection), known_revisions()
    if revision is not None and revision not in known:
        raise NewerDatabaseError(f"its schema is {revision}, and this Vetloop knows up to {known[0]}")
    return revision == known[0]


def upgrade(connection: Connection, revision: str = "head") -> None:
    config = alembic_config()
    config.attributes["connection"] = connection
    command.upgrade(config, revision)
