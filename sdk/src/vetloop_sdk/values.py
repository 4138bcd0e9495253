"""Turns whatever an agent holds into strict JSON, without raising."""

import dataclasses
import json
import math
from collections.abc import Mapping
from datetime import date, time
from enum import Enum
from typing import Any

MAX_DEPTH = 24


def plain(value: Any, parents: tuple[int, ...] = ()) -> Any:
    """A copy made of JSON's types. What has no JSON form becomes text."""
    if value is None or type(value) in (str, bool):
        return value
    if id(value) in parents:
        return "<circular reference>"
    if len(parents) >= MAX_DEPTH:
        return "<nested too deeply>"
    try:
        return _convert(value, (*parents, id(value)))
    except Exception:  # The user's own __repr__, __iter__ or model_dump may fail in any way.
        return f"<unreadable {type(value).__name__}>"


def _convert(value: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(value, Enum):
        return plain(value.value, parents)
    if isinstance(value, int):
        return int(value) if value.bit_length() < 64 else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item, parents) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, parents) for item in value]
    if isinstance(value, bytes | bytearray):
        return f"<{len(value)} bytes>"
    if isinstance(value, date | time):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name), parents) for f in dataclasses.fields(value) if f.repr}
    for export in ("model_dump", "tolist"):  # pydantic and NumPy
        if callable(getattr(type(value), export, None)):
            return plain(getattr(value, export)(), parents)
    return str(value)


def number(value: Any, low: float = -math.inf, high: float = math.inf) -> float | None:
    """The value as a finite number within the bounds, or None: unknown is never made a zero."""
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) and low <= result <= high else None


def encode(record: Any) -> bytes:
    """UTF-8 JSON. Half of a surrogate pair, as a cut stream leaves it, becomes a question mark."""
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=plain)
    return text.encode(errors="replace")
