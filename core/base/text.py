"""Small helpers for text in English and Chinese."""

import hashlib
import re
from collections.abc import Container, Iterable
from typing import Any

import orjson

# Han, kana and Hangul: scripts whose words are not found by looking for spaces.
CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
CJK_STRETCH = re.compile(f"[{CJK}]+")
_SEPARATOR = re.compile("[,;，；、､\r\n]")


def as_text(value: Any, *, indent: bool = False) -> str:
    """A step's input or output as text, with Chinese left as Chinese."""
    if value is None or isinstance(value, str):
        return value or ""
    return orjson.dumps(value, default=str, option=orjson.OPT_INDENT_2 if indent else 0).decode()


def opening(text: str, length: int) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def space_out_cjk(text: str) -> str:
    """Make each character a word, so that a phrase search finds words of any length."""
    return text if text.isascii() else CJK_STRETCH.sub(lambda found: f" {' '.join(found[0])} ", text)


def listed(text: str) -> list[str]:
    """The items of a list as people type it, with English or Chinese punctuation, or one to a line."""
    return [item for part in _SEPARATOR.split(text) if (item := part.strip())]


def with_typed(chosen: Iterable[str], offered: Container[str]) -> list[str]:
    """A choice of several, in which anything that was typed instead of picked may itself be a list."""
    return [*dict.fromkeys(one for item in chosen for one in ([item] if item in offered else listed(item)))]


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def digest(content: Any) -> str:
    """A fingerprint of JSON content, whatever the order of its keys."""
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:20]
