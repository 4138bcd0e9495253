"""Spans that wait beside their run, each project's last arrival, and whose guidance a call was."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("guidance", sa.Column("user_digest", TEXT, nullable=True))
    op.create_table(
        "open_traces",
        sa.Column("run_key", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("project_key", WHOLE, sa.ForeignKey("projects.key"), nullable=False),
        sa.Column("run_id", TEXT, nullable=False),
        sa.Column("said", sa.JSON(), nullable=False),
        sa.Column("steps", WHOLE, nullable=False),
        sa.Column("waiting", WHOLE, nullable=False),
        sa.Column("extended_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("open_traces_by_id", "open_traces", ["project_key", "run_id"], unique=True)
    op.create_table(
        "trace_spans",
        sa.Column("run_key", WHOLE, primary_key=True),
        sa.Column("id", TEXT, primary_key=True),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=True),
    )
    op.create_table(
        "last_arrivals",
        sa.Column("project_key", WHOLE, sa.ForeignKey("projects.key"), primary_key=True, autoincrement=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
    )
    # The start of a project's latest run stands in for its arrival, which was not recorded.
    op.execute(
        "INSERT INTO last_arrivals (project_key, at)"
        " SELECT project_key, max(started_at) FROM runs GROUP BY project_key"
    )
