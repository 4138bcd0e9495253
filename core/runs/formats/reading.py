"""What every reader does with one record: name its place, and turn a fault into a rejection."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec

from pydantic import ValidationError

from core.base.errors import InvalidError, VetloopError, explain
from core.runs.formats.values import Json, as_list, storable
from core.runs.model import Run, Score, check_step_count
from core.runs.records import Record, Rejected, Trace

Read = Record | Rejected
_P = ParamSpec("_P")


def attempt(where: str, read: Callable[_P, Run | Trace | Score], *args: _P.args, **kwargs: _P.kwargs) -> Read:
    try:
        return Record(where, read(*args, **kwargs))
    except (ValidationError, VetloopError) as error:
        return rejection(where, error)


def rejection(where: str, error: ValidationError | VetloopError) -> Rejected:
    return Rejected(where, storable(explain(error) if isinstance(error, ValidationError) else str(error)))


def read_object(where: str, read: Callable[[Json], Run | Trace | Score], value: Any) -> Read:
    return attempt(where, lambda: read(storable_object(value)))


def storable_object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise InvalidError("a record should be a JSON object")
    # Before the slower walk through every value. Two messages may make one step.
    check_step_count(len(as_list(value.get("steps"))) or len(as_list(value.get("messages"))) // 2)
    record: Json = storable(value)
    return record


def in_format(name: str, records: Iterable[Read]) -> Iterator[Read]:
    """The records, each with the name of its format, unless it has one from inside a wrapper."""
    for one in records:
        yield Record(one.where, one.item, name) if isinstance(one, Record) and not one.format else one


def within(where: str, place: str) -> str:
    return f"{where}, {place}" if where else place
