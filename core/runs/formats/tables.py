"""Tables in CSV, TSV and xlsx, with whatever stands above and between their rows."""

import csv
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from functools import partial
from itertools import islice
from typing import Any, BinaryIO, Generic, TextIO, TypeVar

from pydantic import ValidationError

from core.base.errors import InvalidError, TooLargeError, VetloopError
from core.runs.formats.dates import AmbiguousDateError, DateColumn
from core.runs.formats.reading import rejection
from core.runs.formats.text import check_decoded
from core.runs.formats.values import storable
from core.runs.limits import MAX_DOCUMENT_BYTES, MEGABYTE
from core.runs.records import Rejected

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
# It ends a table that was copied from a chat or from Markdown.
_FENCE = ("```",)
_LONGEST_CELL = 16 * MEGABYTE

Row = Sequence[Any]
# Gives the rows below the header, each with its place, from the first at every call.
Rows = Callable[[], Iterable[tuple[str, Row | csv.Error]]]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Table(Generic[Item]):
    """One kind of table. `read` takes a row's place, its cells by field, and whether 1,5 is a number."""

    noun: str
    required: Sequence[str]
    # The field that each heading names, or None for a column that is to be ignored.
    columns: Callable[[Row], Sequence[str | None]]
    read: Callable[[str, dict[str, Any], bool], Item]
    # The field that holds dates, whose order of day and month the whole column decides.
    dates: str | None = None
    # Said after the refusal of a file that has no such table.
    otherwise: str = ""
    # Columns that may take the place of a required one, with its name.
    stand_ins: Mapping[str, str] = field(default_factory=dict)

    def missing(self, header: Row) -> list[str]:
        named = {self.stand_ins.get(name, name) for name in self.columns(header) if name}
        return [name for name in self.required if name not in named]

    def is_header(self, row: Row) -> bool:
        return len(self.required) - len(self.missing(row)) >= min(2, len(self.required))


def read_delimited(text: TextIO, name: str, table: Table[Item]) -> Iterator[Item | Rejected]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))  # Python has one for the whole process.
    for number in range(1, _ROWS_ABOVE_HEADER + 1):
        line = text.readline(MEGABYTE // 16)
        for separator in _SEPARATORS:
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if table.is_header(header):
                rows = partial(_rows, text, text.tell(), separator, name, number)
                return _items(table, header, rows, decimal_comma=separator == ";")
    needed = ", ".join(table.required)
    raise InvalidError(
        f"neither JSON nor a {table.noun} table, which needs a header with {needed}{table.otherwise}"
    )


def read_workbook(stream: BinaryIO, name: str, table: Table[Item]) -> Iterator[Item | Rejected]:
    found = False
    for sheet in _sheets(stream):
        rows = partial(_sheet_rows, sheet, name)
        for number, (_, row) in enumerate(islice(rows(0), _ROWS_ABOVE_HEADER), 1):
            if table.is_header(row):
                found = True
                yield from _items(table, row, partial(rows, number), decimal_comma=False)
                break
    if not found:
        raise InvalidError(f"no sheet has a header with {', '.join(table.required)}{table.otherwise}")


def _sheets(stream: BinaryIO) -> list[Any]:
    import openpyxl

    with _reading_workbook():
        if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_DOCUMENT_BYTES:
            raise TooLargeError(f"unpacks to more than {MAX_DOCUMENT_BYTES // MEGABYTE} MB; save it as CSV")
        return list(openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets)


def _sheet_rows(sheet: Any, name: str, above: int) -> Iterator[tuple[str, Row]]:
    """The rows below so many others, read a few at a time."""
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
    rows = enumerate(map(_without_empty_end, sheet.iter_rows(min_row=above + 1, values_only=True)), above + 1)
    while True:
        with _reading_workbook():
            some = list(islice(rows, _ROWS_ABOVE_HEADER))
        if not some:
            return
        yield from ((f"{name}, sheet {sheet.title}, row {number}", row) for number, row in some)


def _without_empty_end(row: Row) -> Row:
    """One styled cell in the last column makes a row 16,384 cells long."""
    filled, end = len(row) - row.count(None), 0
    while filled:
        filled, end = filled - (row[end] is not None), end + 1
    return row[:end]


@contextmanager
def _reading_workbook() -> Iterator[None]:
    try:
        # openpyxl warns of styles and extensions that it skips, none of which hold values.
        with warnings.catch_warnings(action="ignore"):
            yield
    except TooLargeError:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, zlib, the XML parser or openpyxl.
        raise InvalidError("not a readable xlsx workbook; save it as xlsx or CSV") from error


def _rows(
    text: TextIO, position: int, separator: str, name: str, above: int
) -> Iterator[tuple[str, Row | csv.Error]]:
    text.seek(position)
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


def _items(table: Table[Item], header: Row, rows: Rows, *, decimal_comma: bool) -> Iterator[Item | Rejected]:
    columns = table.columns(header)
    if missing := table.missing(header):
        raise InvalidError(f"the header has no column named {' or '.join(missing)}")
    if doubled := [name for name in columns if name and columns.count(name) > 1]:
        raise InvalidError(f"the header has two columns named {doubled[0]}")
    dates = _date_column(rows, columns.index(table.dates)) if table.dates and table.dates in columns else None
    for where, row in rows():
        if isinstance(row, csv.Error):
            yield Rejected(where, f"a quotation mark is misplaced or a cell is too long ({row})")
        elif any(map(_has_content, row)) and tuple(row) not in (tuple(header), _FENCE):
            try:
                cells = _cells(columns, row)
                if dates and table.dates in cells:
                    cells[table.dates] = _settled(cells[table.dates], dates, table.dates)
                yield table.read(where, cells, decimal_comma)
            except (ValidationError, VetloopError) as error:
                yield rejection(where, error)


def _date_column(rows: Rows, place: int) -> DateColumn | None:
    """What the column says of its order, if anything. The date that tells may be in the last row."""
    found = DateColumn.of(row[place] for _, row in rows() if isinstance(row, Sequence) and len(row) > place)
    return found if found.day_first or found.month_first else None


def _settled(cell: Any, dates: DateColumn, field: str) -> Any:
    try:
        return dates.read(str(cell)).isoformat()
    except AmbiguousDateError as error:
        raise InvalidError(f"{field}: {error}") from None
    except InvalidError:
        return cell  # It may be empty or a Unix time, which is for the row's reader to say.


def _cells(columns: Sequence[str | None], row: Row) -> dict[str, Any]:
    if any(map(_has_content, row[len(columns) :])):
        raise InvalidError("more cells than the header has; quote any cell that holds the separator")
    return dict(storable({name: _plain(cell) for name, cell in zip(columns, row, strict=False) if name}))


def _plain(cell: Any) -> Any:
    if isinstance(cell, str):
        return check_decoded(cell)
    return str(cell) if isinstance(cell, date | time | timedelta) else cell


def _has_content(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())
