"""Tables for spreadsheets."""

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """A table as CSV. No cell becomes a formula, and the byte-order mark lets Excel read Chinese."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")
