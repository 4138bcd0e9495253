"""Score tables in CSV, TSV and xlsx, with whatever stands above and between their rows."""

import csv
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from itertools import islice
from typing import Any, BinaryIO, TextIO

from core.base.errors import InvalidError, TooLargeError
from core.runs.formats.reading import Read, attempt
from core.runs.formats.scores import REQUIRED, column, read_score
from core.runs.formats.text import check_decoded
from core.runs.formats.values import storable
from core.runs.limits import MAX_DOCUMENT_BYTES, MEGABYTE
from core.runs.model import Score
from core.runs.records import Rejected

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_NO_HEADER = f"neither JSON nor a score table, which needs a header with {', '.join(REQUIRED)}"

Row = Sequence[Any]


def read_delimited(text: TextIO, name: str) -> Iterator[Read]:
    for number in range(1, _ROWS_ABOVE_HEADER + 1):
        line = text.readline(MEGABYTE // 16)
        for separator in _SEPARATORS:
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if _is_header(header):
                return _scores(header, _rows(text, separator, name, number), decimal_comma=separator == ";")
    raise InvalidError(_NO_HEADER)


def read_workbook(stream: BinaryIO, name: str) -> Iterator[Read]:
    found = False
    for title, rows in _sheets(stream):
        places = ((f"{name}, sheet {title}, row {number}", row) for number, row in enumerate(rows, 1))
        if header := next((row for _, row in islice(places, _ROWS_ABOVE_HEADER) if _is_header(row)), None):
            found = True
            yield from _scores(header, places, decimal_comma=False)
    if not found:
        raise InvalidError(f"no sheet has a header with {', '.join(REQUIRED)}")


def _sheets(stream: BinaryIO) -> list[tuple[str, list[Row]]]:
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_DOCUMENT_BYTES:
            raise TooLargeError(f"unpacks to more than {MAX_DOCUMENT_BYTES // MEGABYTE} MB; save it as CSV")
        # openpyxl warns of styles and extensions that it skips, none of which hold values.
        with warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                # Some programs state a wrong size, which would cut the table short.
                sheet.reset_dimensions()
            return [(sheet.title, list(sheet.iter_rows(values_only=True))) for sheet in sheets]
    except TooLargeError:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, zlib, the XML parser or openpyxl.
        raise InvalidError("not a readable xlsx workbook; save it as xlsx or CSV") from error


def _rows(text: TextIO, separator: str, name: str, above: int) -> Iterator[tuple[str, Row | csv.Error]]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        start = above + reader.line_num + 1
        try:
            yield f"{name}, line {start}", next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            end = above + reader.line_num
            yield f"{name}, line {start}" if end == start else f"{name}, lines {start} to {end}", error


def _is_header(row: Row) -> bool:
    return len({column(cell) for cell in row} & set(REQUIRED)) >= 2


def _scores(
    header: Row, rows: Iterable[tuple[str, Row | csv.Error]], *, decimal_comma: bool
) -> Iterator[Read]:
    columns = [column(cell) for cell in header]
    if missing := [name for name in REQUIRED if name not in columns]:
        raise InvalidError(f"the header has no column named {' or '.join(missing)}")
    if doubled := [name for name in columns if name and columns.count(name) > 1]:
        raise InvalidError(f"the header has two columns named {doubled[0]}")
    for where, row in rows:
        if isinstance(row, csv.Error):
            yield Rejected(where, f"a quotation mark is misplaced or a cell is too long ({row})")
        elif any(map(_has_content, row)) and tuple(row) != tuple(header):
            yield attempt(where, _score, columns, row, decimal_comma)


def _score(columns: list[str | None], row: Row, decimal_comma: bool) -> Score:
    if any(map(_has_content, row[len(columns) :])):
        raise InvalidError("more cells than the header has; quote any cell that holds the separator")
    cells = {name: _plain(cell) for name, cell in zip(columns, row, strict=False) if name}
    return read_score(storable(cells), decimal_comma=decimal_comma)


def _plain(cell: Any) -> Any:
    if isinstance(cell, str):
        return check_decoded(cell)
    return str(cell) if isinstance(cell, date | time | timedelta) else cell


def _has_content(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())
