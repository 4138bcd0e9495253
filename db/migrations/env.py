"""Alembic's entry point. The caller hands over an open connection."""

from alembic import context
from sqlmodel import SQLModel

import db.tables  # noqa: F401

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=SQLModel.metadata,
    include_name=lambda name, _kind, _parents: not (name or "").startswith("run_text"),
    render_as_batch=True,
)
context.run_migrations()
