"""The latest diagnosis of each project, so that a page need not work it out."""

from typing import Any

from sqlmodel import SQLModel

from db.columns import json_field, project_field


class DiagnosisRow(SQLModel, table=True):
    """A project's latest diagnosis. It is derived, and can be deleted."""

    __tablename__ = "diagnoses"

    project_key: int = project_field(primary_key=True)
    stamp: str  # Of what it was worked out from.
    content: dict[str, Any] = json_field()
