"""Imports, with what each stored, and a note of when runs were last taken back or relabelled."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "imports",
        sa.Column("key", WHOLE, primary_key=True),
        sa.Column("project_key", WHOLE, sa.ForeignKey("projects.key"), nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("version", TEXT, nullable=True),
        sa.Column("audit_key", WHOLE, nullable=True),
        sa.Column("identical", TEXT, nullable=True),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("job_key", WHOLE, nullable=True),
        sa.Column("size", WHOLE, nullable=False),
        sa.Column("bytes_read", WHOLE, nullable=False),
        sa.Column("batches", WHOLE, nullable=False),
        sa.Column("before", sa.JSON(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("summary", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("created_by", TEXT, nullable=False),
        sa.Column("changed_at", sa.BigInteger(), nullable=False),
        sa.Column("changed_by", TEXT, nullable=False),
    )
    op.create_index("imports_by_project", "imports", ["project_key", "key"])
    op.create_table(
        "upload_parts",
        sa.Column("import_key", WHOLE, sa.ForeignKey("imports.key"), primary_key=True),
        sa.Column("place", WHOLE, primary_key=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "imported_runs",
        sa.Column("import_key", WHOLE, primary_key=True),
        sa.Column("run_key", WHOLE, primary_key=True),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("content", TEXT, nullable=True),
        sa.Column("version", TEXT, nullable=True),
        sa.Column("earlier_version", TEXT, nullable=True),
        sa.Column("held_id", TEXT, nullable=True),
        sa.Column("extended_live", sa.Boolean(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("imported_runs_by_run", "imported_runs", ["run_key"])
    _index_where_set("imported_runs_by_content", "imported_runs", "content")
    op.create_table(
        "import_notes",
        sa.Column("key", WHOLE, primary_key=True),
        sa.Column("import_key", WHOLE, sa.ForeignKey("imports.key"), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("place", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
    )
    op.create_index("ix_import_notes_import_key", "import_notes", ["import_key"])
    op.add_column("scores", sa.Column("import_key", WHOLE, nullable=True))
    _index_where_set("scores_by_import", "scores", "import_key", "key")
    op.add_column("last_arrivals", sa.Column("rewritten_at", sa.BigInteger(), nullable=True))
    op.add_column("last_arrivals", sa.Column("last_removed_key", WHOLE, nullable=False, server_default="0"))


def _index_where_set(name: str, table: str, *columns: str) -> None:
    present = sa.text(f"{columns[0]} IS NOT NULL")
    op.create_index(name, table, list(columns), sqlite_where=present, postgresql_where=present)
