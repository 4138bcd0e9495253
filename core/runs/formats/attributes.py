"""A span as each reader hands it over, and the lists that conventions flatten into its attributes."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from core.runs.formats.values import Json

_LISTS = re.compile(
    r"(llm\.(?:in|out)put_messages|gen_ai\.(?:prompt|completion)|retrieval\.documents"
    r"|(?:trace\.|session\.)?(?:evaluations|annotations))\.(\d{1,6})\.(.{1,200})$"
)
_ITEM = re.compile(r"(\w+)\.(\d{1,6})\.(.+)")
# OpenInference names an item's type before each of its fields.
_TYPE = re.compile(r"^(?:message|message_content|tool_call|document|evaluation|annotation)\.")
# Every model call has the keys of the one before it.
_KEYS_KEPT, _LONGEST_KEY = 4096, 300


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    attributes: Json


@dataclass(slots=True)
class Span:
    """One span of a trace, as a reader hands it over.

    Its texts and attributes are already storable. Mapping uses the attributes up.
    """

    trace_id: str
    id: str
    parent_id: str | None
    name: str
    started_at: datetime | None
    duration_s: float | None
    # None unless the span failed; empty if it does not say why.
    error: str | None
    attributes: Json
    events: Sequence[Event] = ()
    # Whether the tracer dropped attributes at its limit, which cuts flattened lists short.
    cut_short: bool = False
    # Its parent is in another service, so it is the outermost span of its own.
    remote_parent: bool = False
    # W3C's `tracestate`, which a span inherits from its parent.
    trace_state: str = ""
    # The flattened lists whose start is missing, once they are gathered.
    headless: Collection[str] = ()


def gather_lists(attributes: Json) -> set[str]:
    """Replace keys such as `llm.input_messages.0.message.role` by one key with a list of objects.

    Returns the names of the lists whose start is missing.
    """
    if ".0." not in (keys := " ".join(attributes)) and "_messages." not in keys and "prompt." not in keys:
        return set()
    lists: defaultdict[str, defaultdict[int, Json]] = defaultdict(lambda: defaultdict(dict))
    for key, name, index, field in filter(
        None, map(_place_of, [key for key in attributes if len(key) < _LONGEST_KEY])
    ):
        lists[name][index][field] = attributes.pop(key)
    attributes.update({name: _in_order(items) for name, items in lists.items()})
    # Some tracers keep the first place for the instructions, and leave it empty without any.
    return {name for name, items in lists.items() if min(items) > 1}


@lru_cache(maxsize=_KEYS_KEPT)
def _place_of(key: str) -> tuple[str, str, int, str] | None:
    """The key, with its list, its index there, and its field."""
    found = _LISTS.match(key)
    return found and (key, found[1], int(found[2]), found[3])


@lru_cache(maxsize=_KEYS_KEPT)
def _field_of(typed_key: str) -> tuple[str, int | None, str]:
    """A field's name. If it is in a list of its own, also its index and its field there."""
    key = _TYPE.sub("", typed_key)
    if found := _ITEM.fullmatch(key):
        return found[1], int(found[2]), found[3]
    # "function.name" is a call's name, and "image.image.url" an image's url.
    return key.rpartition(".")[2] if key.startswith(("function.", "image.")) else key, None, ""


def _in_order(items: dict[int, Json]) -> list[Json]:
    return [_unflattened(items[index]) for index in sorted(items)]


def _unflattened(flat: Json) -> Json:
    item: dict[str, Any] = {}
    lists: dict[str, dict[int, Json]] = {}
    for typed_key, value in flat.items():
        name, index, field = _field_of(typed_key)
        if index is None:
            item[name] = value
        else:
            lists.setdefault(name, {}).setdefault(index, {})[field] = value
    return item | {name: _in_order(items) for name, items in lists.items()} if lists else item
