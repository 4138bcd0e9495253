"""Readers for every format that runs and scores arrive in. They touch no database."""

from core.runs.formats.documents import read_runs, read_scores
from core.runs.formats.files import read_file

__all__ = ["read_file", "read_runs", "read_scores"]
