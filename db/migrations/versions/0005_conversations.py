"""Conversations as a unit: their rows among the runs, their series, their scores and their audits."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    for log in ("guidance", "trial_guidance"):
        op.add_column(log, sa.Column("tenant", TEXT, nullable=True))
        op.add_column(log, sa.Column("kept", sa.JSON(), nullable=False, server_default="[]"))
        op.add_column(log, sa.Column("lasting", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("trial_guidance", sa.Column("conversation_id", TEXT, nullable=True))
    op.drop_index("trial_guidance_by_trial", "trial_guidance")
    op.create_index("trial_guidance_by_conversation", "trial_guidance", ["trial_key", "conversation_id"])
    op.add_column("runs", sa.Column("turns", WHOLE, nullable=True))
    op.add_column("runs", sa.Column("other_unit", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("runs", sa.Column("unjoined_since", sa.BigInteger(), nullable=True))
    unjoined = sa.text("unjoined_since IS NOT NULL")
    op.create_index(
        "runs_to_join",
        "runs",
        ["project_key", "conversation_id", "unjoined_since"],
        sqlite_where=unjoined,
        postgresql_where=unjoined,
    )
    trial = sa.text("origin = 'trial'")
    op.drop_index("runs_of_trials", "runs")
    op.create_index(
        "runs_of_trials", "runs", ["project_key", "guidance_id"], sqlite_where=trial, postgresql_where=trial
    )
    op.add_column("scores", sa.Column("conversation_id", TEXT, nullable=True))
    op.add_column("audits", sa.Column("unit", TEXT, nullable=False, server_default="run"))
    # PostgreSQL named the constraint itself, and SQLite left it without a name.
    earlier = "series_project_key_dimension_source_judge_key"
    with op.batch_alter_table("series", naming_convention={"uq": earlier}) as series:
        series.add_column(sa.Column("unit", TEXT, nullable=False, server_default="run"))
        series.drop_constraint(earlier, type_="unique")
        series.create_unique_constraint(
            "series_by_name", ["project_key", "dimension", "source", "judge", "unit"]
        )
