"""Reading a user's fields into a model."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeVar

from pydantic import BaseModel, PlainSerializer, TypeAdapter, ValidationError

from core.base.errors import InvalidError
from core.base.text import opening

Shape = TypeVar("Shape", bound=BaseModel)


def validated(shape: type[Shape], fields: Mapping[str, Any]) -> Shape:
    """Read the fields into the model, or raise an `InvalidError` that names the faulty ones."""
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise InvalidError.of(error) from error


def named_values(lines: Iterable[str], noun: str) -> Iterator[tuple[str, str]]:
    """The name and value on each line of `name = value`, as people type them."""
    for line in filter(str.strip, lines):
        name, value, *_ = (part.strip() for part in [*re.split("[=＝]", line, maxsplit=1), ""])
        if not (name and value):
            raise InvalidError(f'Write each {noun} as name = value, not as "{opening(line, 60)}".')
        yield name, value


def typed_moment(label: str, day: date | None, clock: str, *, end: bool = False) -> datetime | None:
    """A date and an optional time of day, in UTC. A date alone is the day's start, or with `end` its end."""
    clock = unicodedata.normalize("NFKC", clock).strip()
    if day is None:
        if clock:
            raise InvalidError(f"“{label}” has a time but no date.")
        return None
    if not clock:
        return datetime.combine(day, time(), UTC) + timedelta(days=end)
    try:
        hours, minutes = clock.split(":")
        return datetime.combine(day, time(int(hours), int(minutes)), UTC)
    except (ValueError, OverflowError):
        raise InvalidError(f"Write the “{label}” time as hours and minutes, such as 14:30.") from None


def shaped_as(shape: Any) -> PlainSerializer:
    """A serialiser for `Annotated`, for a plain dict or list that holds a dumped `shape`.

    The field shows as that `shape` in a schema.
    """
    return PlainSerializer(TypeAdapter(shape).validate_python, return_type=shape)
