"""One row of a score table, with its names, numbers and dates as people type them."""

import re
import unicodedata
from typing import Any

from core.base.errors import InvalidError
from core.runs.formats.dates import read_date
from core.runs.formats.numbers import plain_number
from core.runs.formats.values import Json
from core.runs.model import Score
from core.runs.units import is_joined_id

REQUIRED = ("run_id", "dimension", "source", "value")
STAND_INS = {"conversation_id": "run_id"}

_COLUMNS = {name.replace("_", ""): name for name in Score.model_fields}
_WORDS = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "true", "success", "是", "通过", "成功"), 1.0),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "failure", "否", "不通过", "未通过", "失败"), 0.0),
}
_NUMBER = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?) ?(%?)")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SHORTENED = re.compile(r"\d[.,]\d+E\+\d\d")
# Spreadsheets, and exports meant for them, put an apostrophe before text that would be taken for a formula.
_GUARD = re.compile(r"^'(?=[-=+@－＝＋＠])")
# As a Unix time this is in 1973. Smaller numbers are a spreadsheet's day counts, or dates such as 20261201.
_EARLIEST_UNIX_TIME = 10**8


def column(heading: object) -> str | None:
    """The field that a heading names, whatever its case and spacing."""
    return _COLUMNS.get(re.sub(r"[\W_]", "", str(heading)).lower())


def read_score(row: Json, *, decimal_comma: bool = False) -> Score:
    cells = {name: _cell(value) for key, value in row.items() if (name := column(key))}
    cells = {name: value for name, value in cells.items() if value not in (None, "", "NaN")}
    if "run_id" in cells and not is_joined_id(str(cells["run_id"])):
        cells.pop("conversation_id", None)  # It only says where the run belongs.
    named = {STAND_INS.get(name, name) for name in cells}
    if missing := [name for name in REQUIRED if name not in named]:
        raise InvalidError(f"no {' and no '.join(missing)}")
    for name in ("run_id", "conversation_id"):
        if _SHORTENED.fullmatch(str(cells.get(name))):
            raise InvalidError(
                f"{name}: a spreadsheet rounded it to {cells[name]}; format the column as text"
            )
    cells["source"] = str(cells["source"]).lower()
    cells["value"] = read_value(cells["value"], decimal_comma=decimal_comma)
    if isinstance(step := cells.get("step"), str):  # A data frame writes a column that has gaps as 3.0.
        cells["step"] = re.sub(r"^(\d+)[.,]0$", r"\1", step)
    if "at" in cells:
        cells["at"] = _time(cells["at"])
    return Score.model_validate(cells)


def read_value(value: Any, *, decimal_comma: bool = False) -> float:
    if isinstance(value, int | float):
        return float(value)
    text = unicodedata.normalize("NFKC", str(value)).strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in _WORDS:
        return _WORDS[text]
    if not (number := _NUMBER.fullmatch(plain_number(text))):
        raise InvalidError(f"value: {str(value)[:40]!r} is not a number, pass or fail, or yes or no")
    if _MAYBE_THOUSANDS.fullmatch(number[1]) and not decimal_comma:
        choices = f"{number[1].replace(',', '.')} or {number[1].replace(',', '')}"
        raise InvalidError(f"value: {number[1]} is ambiguous; write {choices}")
    return float(number[1].replace(",", ".")) / (100 if number[2] else 1)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _GUARD.sub("", value.strip())
    # A spreadsheet holds the id 17 as 17.0.
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _time(value: Any) -> Any:
    text = str(value)
    if re.fullmatch(r"\d+(\.\d+)?", text) and float(text) >= _EARLIEST_UNIX_TIME:
        return value
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise InvalidError(f"at: {text[:40]} is a spreadsheet's count of days; format the column as dates")
    try:
        return read_date(text)
    except InvalidError as error:
        raise InvalidError(f"at: {error}") from None
