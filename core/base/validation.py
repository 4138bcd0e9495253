"""Reading a user's fields into a model."""

import re
from collections.abc import Iterable, Iterator, Mapping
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


def shaped_as(shape: Any) -> PlainSerializer:
    """A serialiser for `Annotated`, for a plain dict or list that holds a dumped `shape`.

    The field shows as that `shape` in a schema.
    """
    return PlainSerializer(TypeAdapter(shape).validate_python, return_type=shape)
