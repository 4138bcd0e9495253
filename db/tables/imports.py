"""Imports: each file that was read, what it did to which run, and what its report lists."""

from datetime import datetime
from typing import Any

from sqlalchemy import text
from sqlmodel import Field, Index, SQLModel

from db.columns import json_field, key_field, now_field, project_field

_WITHOUT_AN_ID = text("content IS NOT NULL")


class ImportRow(SQLModel, table=True):
    __tablename__ = "imports"
    __table_args__ = (Index("imports_by_project", "project_key", "key"),)

    key: int = key_field()
    project_key: int = project_field()
    name: str
    version: str | None = None
    audit_key: int | None = None
    # What to do with a run that is stored under another label, if the person said so beforehand.
    identical: str | None = None
    status: str
    # The job that carries it on. Empty while a command or a program does the work itself.
    job_key: int | None = None
    size: int
    bytes_read: int = 0
    # It commits with each batch, so a job that starts again knows where to go on.
    batches: int = 0
    # The project's last run key and its scores off each scale, from before the first batch. Once it is
    # being taken back, also the dimensions whose scales were guessed from its scores.
    before: dict[str, Any] = json_field()
    counts: dict[str, Any] = json_field()
    summary: str = ""
    # Why it stopped, or why it was taken back.
    reason: str = ""
    created_at: datetime = now_field()
    created_by: str
    changed_at: datetime = now_field()
    changed_by: str


class UploadPartRow(SQLModel, table=True):
    """A piece of an uploaded file, until its job ends. In the database, any worker on any machine has it."""

    __tablename__ = "upload_parts"

    import_key: int = Field(foreign_key="imports.key", primary_key=True)
    place: int = Field(primary_key=True)
    body: bytes  # Compressed with Zstandard.


class ImportedRunRow(SQLModel, table=True):
    """What an import did to a run."""

    __tablename__ = "imported_runs"
    __table_args__ = (
        Index("imported_runs_by_run", "run_key"),
        Index(
            "imported_runs_by_content",
            "content",
            sqlite_where=_WITHOUT_AN_ID,
            postgresql_where=_WITHOUT_AN_ID,
        ),
        {"sqlite_with_rowid": False},
    )

    import_key: int = Field(primary_key=True)
    run_key: int = Field(primary_key=True)
    # "stored", "extended" or "labelled"; or "held" if the file has the same content under another label.
    # It is "erased" for a forgotten customer's run that stayed when its import was taken back.
    role: str
    # For a run that came without an id: a fingerprint of all but its label.
    content: str | None = None
    # The label that the import gave to an earlier run, or that its held copy has.
    version: str | None = None
    earlier_version: str | None = None
    # The id that the held copy would get.
    held_id: str | None = None
    # A request has added to the run since.
    extended_live: bool = False


class ImportNoteRow(SQLModel, table=True):
    """One line of a report: a record that was rejected or skipped, an incomplete run, or a warning."""

    __tablename__ = "import_notes"

    key: int = key_field()
    import_key: int = Field(foreign_key="imports.key", index=True)
    kind: str
    place: str
    text: str
