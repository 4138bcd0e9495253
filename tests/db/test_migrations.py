import sqlite3
from contextlib import closing

import pytest
from alembic import command

from core.base.errors import UnavailableError
from core.base.settings import Settings
from core.base.workspace import Workspace
from db.migrations import alembic_config


def test_the_migrations_give_the_schema_that_the_tables_declare(workspace):
    config = alembic_config()
    with workspace.database.engine.connect() as connection:
        config.attributes["connection"] = connection
        command.check(config)  # Raises on any difference.


def test_a_database_from_a_newer_release_is_refused(workspace):
    with closing(sqlite3.connect(workspace.home / "vetloop.db")) as raw, raw:
        raw.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnavailableError, match="newer Vetloop"):
        Workspace(Settings(home=workspace.home))


def test_a_home_that_is_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnavailableError, match="Cannot open"):
        Workspace(Settings(home=tmp_path / "file"))
