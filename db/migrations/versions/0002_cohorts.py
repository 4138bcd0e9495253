"""Indexes whose new entries fall anywhere make each write cost more as the tables grow."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")


def upgrade() -> None:
    op.drop_index("scores_by_id", "scores")
    # The stored runs become one cohort, so that no row is rewritten.
    op.add_column("runs", sa.Column("cohort", WHOLE, nullable=False, server_default="0"))
    for column in ("task_id", "user"):
        present = sa.text(f'"{column}" IS NOT NULL')
        op.drop_index(f"runs_by_{column}", "runs")
        op.create_index(
            f"runs_by_{column}",
            "runs",
            ["project_key", "cohort", column, "started_at"],
            sqlite_where=present,
            postgresql_where=present,
        )
