"""Indexes whose new entries fall anywhere make each write cost more as the tables grow."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")


def upgrade() -> None:
    op.drop_index("scores_by_id", "scores")
    # The stored scores are filed by their run's id and the runs become one cohort, so no row is rewritten.
    op.add_column("scores", sa.Column("filed_under", WHOLE, nullable=False, server_default="0"))
    op.drop_index("scores_by_run", "scores")
    op.create_index("scores_by_run", "scores", ["project_key", "filed_under", "run_id"])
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
    trial = sa.text("origin = 'trial'")
    op.create_index("runs_of_trials", "runs", ["project_key"], sqlite_where=trial, postgresql_where=trial)
    if op.get_bind().dialect.name == "sqlite":
        # Merged four at a time, as by default, a word is rewritten once more whenever the runs quadruple.
        op.execute("INSERT INTO run_text(run_text, rank) VALUES ('automerge', 32), ('crisismerge', 128)")
