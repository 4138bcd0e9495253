"""Whether an output is the expected result."""

import re
from decimal import Decimal
from typing import Any, Literal

import orjson

from core.base.text import as_text
from core.guidance.matching import folded

Match = Literal["exact", "contains"]

# With a leading zero it is a code, such as 007.
_WHOLE = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,10}|[1-9]\d{0,30}|0)"
_NUMBER = re.compile(rf"[-+]?{_WHOLE}(\.\d{{0,30}})?", re.ASCII)
# A dash that follows a letter or a digit is a hyphen, as in "3-5" or "item-5".
_NUMBER_IN_TEXT = re.compile(
    rf"(?<![a-z0-9])(?<!\d[.,])(?P<sign>[-−–负])?(?P<currency>[$€£¥]?)"
    rf"(?P<digits>{_WHOLE}(?:\.\d{{1,30}})?|(?<![^\s(=:$€£¥−-])\.\d{{1,30}})(?![.,]?\d)",
    re.ASCII,
)
_MINUS = "\0"


def matches(output: Any, expected: Any, how: Match) -> bool:
    """Whether an output is, or contains, the expected result.

    It ignores case, spacing, the way a number is written and the order of an object's keys.
    """
    if how == "exact":
        return bool(_comparable(output) == _comparable(expected))
    # "4" is not in "14", "4.5" or "-4", and "paid" is not in "unpaid".
    wanted = _with_plain_numbers(expected)
    before = rf"(?<![a-z0-9{_MINUS}])(?<!\d[.,])" if re.match("[a-z0-9]", wanted) else ""
    after = r"(?![a-z0-9]|[.,]\d)" if re.search("[a-z0-9]$", wanted) else ""
    return re.search(before + re.escape(wanted) + after, _with_plain_numbers(output)) is not None


def _with_plain_numbers(value: Any) -> str:
    """The value as text, with each number written in one way, and its sign told apart from a hyphen."""

    def plain(found: re.Match[str]) -> str:
        whole, _, fraction = found["digits"].replace(",", "").partition(".")
        digits = f"{whole or 0}.{fraction}".rstrip("0").rstrip(".")
        return found["currency"] + _MINUS * bool(found["sign"]) + digits

    return _NUMBER_IN_TEXT.sub(plain, folded(as_text(value)))


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    text = folded(as_text(value))
    if _NUMBER.fullmatch(number := text.replace("−", "-")):
        return Decimal(number.replace(",", ""))
    if isinstance(value, str) and text.startswith(("{", "[")):
        try:
            return _comparable(orjson.loads(value))
        except (orjson.JSONDecodeError, RecursionError):
            return text
    return text
