"""What trials, scales, rollouts and sign-in need to keep, so that a verdict rests on its evidence."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

WHOLE = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("case_sets", sa.Column("repeats", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("trial_attempts", sa.Column("repetition", WHOLE, nullable=False, server_default="0"))
    op.add_column("trial_guidance", sa.Column("left_out", sa.JSON(), nullable=False, server_default="{}"))
    op.create_index("trial_guidance_by_trial", "trial_guidance", ["trial_key"])
    op.add_column("revisions", sa.Column("joint_trial", WHOLE, nullable=True))
