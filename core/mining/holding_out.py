"""Which failures a remedy may be drafted from, which choose among remedies, and which only confirm them.

A task's part comes from a hash of the task, so it is the same in every pass and for all of its runs.
"""

from core.base.text import digest
from core.guidance.matching import folded
from db.tables.runs import RunRow

_DRAFTING, _CONFIRMING = 0.5, 0.7


def place_of(row: RunRow) -> float:
    """From 0 to 1."""
    task = row.task_id or row.conversation_id or folded(row.task)
    return int(digest(["part", task])[:8], 16) / 16**8


def is_for_drafting(row: RunRow) -> bool:
    return place_of(row) < _DRAFTING


def is_for_confirming(row: RunRow) -> bool:
    return place_of(row) >= _CONFIRMING
