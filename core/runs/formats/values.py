"""JSON as agents write it, made into values that any database stores and any page shows."""

import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from core.base.errors import InvalidError, TooLargeError
from core.runs.limits import BATCH_BYTES, MAX_NESTING

Json = dict[str, Any]

TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"

# Unlike orjson, the standard decoder takes NaN, raw control characters, lone surrogates and long integers.
DECODER = json.JSONDecoder(strict=False)

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# An escaped backslash is matched too, so that the "u" after it is not taken for the start of an escape.
_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")
_JSON_TEXT = re.compile(r'\s*[\[{"]')
_CONTENT = re.compile(r"[^ \t\n\r]")
_OPENS_ARRAY = re.compile(r"[ \t\n\r]*+\[[ \t\n\r]*+[^\]]")


class NotFinite(str):
    """NaN or Infinity, spelled out because JSON has no such numbers."""


def parse(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise InvalidError(json_fault(error), code="invalid_json") from None


def parse_body(body: bytes) -> Any:
    return parse(_decoded(body))


def parse_records(body: bytes, is_one: Callable[[list[Any]], bool] = lambda start: False) -> Iterable[Any]:
    """The values of an array, or the one value of any other body. `is_one` tells that from an array's start.

    Parsing multiplies an array's size by ten, so a large one is checked, and then read a value at a time.
    """
    text = _decoded(body)
    if len(body) > BATCH_BYTES and _OPENS_ARRAY.match(text) and not is_one([next(_elements(text))]):
        deque(_elements(text), maxlen=0)
        return _elements(text)
    value = parse(text)
    return value if isinstance(value, list) and not is_one(value) else [value]


def _elements(text: str) -> Iterator[Any]:
    position, mark = text.index("[") + 1, ","
    try:
        while mark == ",":
            value, position = DECODER.raw_decode(text, _past_space(text, position))
            yield value
            position = _past_space(text, position) + 1
            mark = text[position - 1 : position]
        if mark != "]":
            raise json.JSONDecodeError("Expecting ',' delimiter", text, position - 1)
        if (position := _past_space(text, position)) < len(text):
            raise json.JSONDecodeError("Extra data", text, position)
    except (ValueError, RecursionError) as error:
        raise InvalidError(json_fault(error), code="invalid_json") from None


def _past_space(text: str, position: int) -> int:
    found = _CONTENT.search(text, position)
    return found.start() if found else len(text)


def _decoded(body: bytes) -> str:
    try:
        return body.decode(json.detect_encoding(body))
    except UnicodeDecodeError as error:
        raise InvalidError(
            f"not valid JSON: byte {error.start + 1} is not UTF-8", code="invalid_json"
        ) from None


def json_fault(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if not isinstance(error, json.JSONDecodeError):
        return "not valid JSON: a number has thousands of digits"
    line = f"line {error.lineno}, " if error.lineno > 1 else ""
    return f"not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}"


def storable(value: Any, levels: int = MAX_NESTING) -> Any:
    """Mend what JSON or PostgreSQL cannot hold. Doing so twice changes nothing more."""
    if isinstance(value, str):
        return storable_text(value)
    if isinstance(value, dict | list):
        if not levels:
            raise TooLargeError(TOO_DEEP)
        if isinstance(value, list):
            return [storable(item, levels - 1) for item in value]
        return {storable_text(key): storable(item, levels - 1) for key, item in value.items()}
    if isinstance(value, float) and not math.isfinite(value):
        return NotFinite(json.dumps(value))
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return str(value)
    return value


def storable_text(text: str) -> str:
    # JSON inside a string often spells Chinese as \u escapes, which nobody can read or search for.
    if "\\u" in text and _JSON_TEXT.match(text):
        text = _ESCAPES.sub(lambda match: json.loads(f'"{match[1]}"') if match[1] else match[0], text)
    if "\0" in text or not text.isascii():
        return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)
    return text


def unpacked(value: Any) -> Any:
    """The object or array that a string holds as JSON. Anything else, broken JSON too, stays as it is."""
    if isinstance(value, str) and _JSON_TEXT.match(value):
        try:
            # Half the limit, so that the record around the value stays within the whole.
            inner = storable(parse(value), MAX_NESTING // 2)
        except (InvalidError, TooLargeError):
            return value
        return unpacked(inner)
    return value


def unquoted(value: Any) -> Any:
    """A text out of its JSON quotes. MLflow writes every value as JSON."""
    return unpacked(value) if isinstance(value, str) and value.startswith('"') else value


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_count(value: Any) -> int | None:
    """A token count. A tracer's odd figure is no reason to refuse a step, so it is unknown."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**31 else None


def first(source: Json, *keys: str) -> Any:
    """The value of the first of the keys that has one."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def take(source: Json, *keys: str) -> Any:
    """Remove and return the value that `first` would give."""
    for key in keys:
        if source.get(key) is not None:
            return source.pop(key)
    return None


def filled(source: Json) -> Json:
    return {key: value for key, value in source.items() if value not in (None, "", [], {})}
