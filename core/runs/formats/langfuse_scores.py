"""Langfuse's scores: as records of their own, and as the columns of its tables.

A score column becomes a judge's score by the rater `langfuse-table`. An annotation's rater is its author,
whom a blob storage export does not name. An edited score is stored as a later one. A category such as `pass`
becomes its number, and other categories are reported and not stored.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from pydantic import TypeAdapter, ValidationError

from core.base.errors import InvalidError
from core.base.text import as_text
from core.runs.formats.reading import Read, read_object, within
from core.runs.formats.scores import read_value
from core.runs.formats.values import Json, as_list, as_object, filled, first, unpacked
from core.runs.model import Score, Time
from core.runs.records import Skipped

_TIME: TypeAdapter[datetime] = TypeAdapter(Time)
_WORDS = ("CATEGORICAL", "TEXT", "CORRECTION")
# The columns that are lists, and no scores.
_LISTS = {"input", "output", "metadata", "tags", "traceTags", "comments", "observations", "scores"}
_LISTS |= {"corrections", "toolCalls", "toolCallNames", "tool_calls", "tool_call_names"}
# Storing a score takes a moment, so its two times always differ a little.
_EDITED_AFTER = timedelta(seconds=1)
_NO_NUMBER = "a score that is a category or a text is not stored"


def read_scores(records: list[Json], where: str, *, numbered: bool = True) -> Iterator[Read]:
    for number, record in enumerate(records, 1):
        place = within(where, f"score {number}") if numbered else where
        if not first(record, "traceId", "sessionId"):
            yield Skipped(place, "a score of a dataset run is not stored")
        elif record.get("dataType") in _WORDS and _verdict(record.get("stringValue")) is None:
            yield Skipped(place, _NO_NUMBER)
        else:
            yield read_object(place, _score, record)


def read_score_columns(row: Json, run_id: Any, step: Any, where: str) -> Iterator[Read]:
    """The scores in a table's row, where each has a column of its name with a list of values.

    The table does not say who gave them, so they earn trust as a judge's must.
    """
    columns = {key: cell for key, cell in row.items() if key not in _LISTS} | as_object(row.get("scores"))
    for name, cell in columns.items():
        values = as_list(unpacked(cell)) if name != "name" else []
        for number, value in enumerate(values, 1):
            place = within(where, f"column {name}")
            rater = "langfuse-table" + f"-{number}" * (number > 1)
            score = {"run_id": run_id, "dimension": name, "source": "judge", "rater": rater, "step": step}
            if isinstance(value, int | float) or (value := _verdict(value)) is not None:
                yield read_object(place, Score.model_validate, score | {"value": value})
            else:
                yield Skipped(place, _NO_NUMBER)


def _score(record: Json) -> Score:
    record = filled(record)
    by_hand = record.get("source") == "ANNOTATION"
    # A score sent through the API may be anyone's, so it earns trust as a judge's must.
    rater = f"langfuse-{as_text(record.get('source')).lower()}"
    score = {
        "id": record.get("id"),
        "run_id": record.get("traceId"),
        "conversation_id": record.get("sessionId"),
        "dimension": record.get("name"),
        "source": "human" if by_hand else "judge",
        "rater": first(record, "authorUserId", "authorUserName") if by_hand else rater,
        "value": read_value(first(record, "stringValue", "value")),
        "reason": record.get("comment"),
        "step": record.get("observationId"),
        "at": record.get("timestamp"),
    }
    # Langfuse edits a score in place. Here scores are only added, and the latest counts.
    if edited := _edited_at(record):
        score |= {"id": score["id"] and f"{score['id']}@{edited:%Y%m%dT%H%M%S}", "at": edited}
    return Score.model_validate(filled(score))


def _edited_at(record: Json) -> datetime | None:
    with suppress(ValidationError):
        made, updated = map(
            _TIME.validate_python, (first(record, "createdAt", "timestamp"), record.get("updatedAt"))
        )
        return updated if updated - made > _EDITED_AFTER else None
    return None


def _verdict(label: Any) -> float | None:
    """The number that a category stands for, if it is one such as "pass" or "3"."""
    try:
        return read_value(as_text(label))
    except InvalidError:
        return None
