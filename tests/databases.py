"""Databases for tests, on the PostgreSQL server that TEST_POSTGRES_URL names."""

import os
from contextlib import ExitStack, closing, contextmanager
from uuid import uuid4

import psycopg
from sqlalchemy import make_url
from sqlmodel import SQLModel

from db.migrations import known_revisions
from db.postgres import Postgres

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL")
CHROMA_URL = os.environ.get("TEST_CHROMA_URL")

# Deleted rows pile up and mislead the planner, so now and then a new database takes over.
_USES_OF_A_DATABASE = 40
_AS_NEW = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid();
DROP SCHEMA IF EXISTS dbos CASCADE;
SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S';
"""


class PostgresServer:
    def __init__(self):
        self._closing = ExitStack()
        self._connection = self._closing.enter_context(psycopg.connect(POSTGRES_URL, autocommit=True))
        self._reused = self._closing.enter_context(closing(self._migrated_databases()))

    @contextmanager
    def empty_database(self):
        name = f"vetloop_test_{uuid4().hex}"
        self.run(f"CREATE DATABASE {name} TEMPLATE template0")
        try:
            yield make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        finally:
            self.run(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def migrated_database(self):
        """Mostly the same one again: emptying it is far quicker than copying a template."""
        url, connection, emptying = next(self._reused)
        try:
            yield url
        finally:
            connection.execute(emptying)

    def run(self, statement):
        self._connection.execute(statement)

    def close(self):
        self._closing.close()

    def _migrated_databases(self):
        tables = [*(table.name for table in reversed(SQLModel.metadata.sorted_tables)), "run_text"]
        emptying = _AS_NEW + "".join(f'DELETE FROM "{name}";' for name in tables)
        emptying += f"UPDATE alembic_version SET version_num = '{known_revisions()[0]}'"
        while True:
            with self.empty_database() as url, psycopg.connect(url, autocommit=True) as connection:
                with closing(Postgres(make_url(url))) as database:
                    database.migrate()
                yield from [(url, connection, emptying)] * _USES_OF_A_DATABASE
