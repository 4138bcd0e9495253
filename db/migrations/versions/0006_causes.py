"""Post-mortems, causes that keep their identity, and sets of remedies."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
_EARLIER_RECORD_TOKENS = 3000


def upgrade() -> None:
    op.create_table(
        "post_mortems",
        sa.Column("run_key", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("project_key", WHOLE, sa.ForeignKey("projects.key"), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        *(
            sa.Column(name, TEXT, nullable=False)
            for name in ("model", "reasoning", "cause", "mistake", "should_have", "fault")
        ),
        sa.Column("step", TEXT, nullable=True),
        sa.Column("cut", sa.Boolean(), nullable=False),
        sa.Column("success_key", WHOLE, nullable=True),
        sa.Column("led", sa.Boolean(), nullable=False),
        sa.Column("own_step", TEXT, nullable=True),
        sa.Column("own_cause", TEXT, nullable=False),
        sa.Column("own_fault", TEXT, nullable=False),
        sa.Column("reviewed_by", TEXT, nullable=True),
    )
    op.create_index("post_mortems_by_project", "post_mortems", ["project_key", "run_key"])
    op.create_table(
        "remedy_sets",
        sa.Column("key", WHOLE, primary_key=True),
        sa.Column("project_key", WHOLE, sa.ForeignKey("projects.key"), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("started_by", TEXT, nullable=False),
        sa.Column("stage", TEXT, nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("progress", sa.JSON(), nullable=False),
    )
    op.create_index("remedy_sets_by_project", "remedy_sets", ["project_key", "key"])
    op.add_column("failure_groups", sa.Column("state", TEXT, nullable=False, server_default="open"))
    op.add_column("failure_groups", sa.Column("state_at", sa.BigInteger(), nullable=True))
    op.add_column("failure_groups", sa.Column("merged_into", WHOLE, nullable=True))
    op.add_column("failure_groups", sa.Column("named_by", TEXT, nullable=True))
    op.add_column("failure_group_runs", sa.Column("placed_by", TEXT, nullable=False, server_default=""))
    op.add_column("failure_group_runs", sa.Column("basis", TEXT, nullable=False, server_default=""))
    op.add_column(
        "failure_group_runs", sa.Column("current", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.add_column("mining", sa.Column("traffic", sa.JSON(), nullable=False, server_default="{}"))
    _release_record_length()


def _release_record_length() -> None:
    """Saving any setting of mining also stored the default length, which is far too short for a whole run."""
    settings = sa.table(
        "settings", sa.column("project_key"), sa.column("section"), sa.column("value", sa.JSON)
    )
    of_mining, connection = settings.c.section == "mining", op.get_bind()
    stored = sa.select(settings.c.project_key, settings.c.value).where(of_mining)
    for project, value in connection.execute(stored).all():
        if value.get("record_tokens") == _EARLIER_RECORD_TOKENS:
            del value["record_tokens"]
            own = settings.update().where(of_mining, settings.c.project_key == project)
            connection.execute(own.values(value=value))
