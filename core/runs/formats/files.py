"""Tell from a file's content whether it is a workbook, a table, JSON Lines or one JSON document."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from io import SEEK_END
from itertools import islice
from typing import Any, BinaryIO, TextIO

from core.base.errors import InvalidError, TooLargeError, VetloopError
from core.runs.formats.documents import FORMATS_READ, INSPECT, LANGFUSE, SCORE_TABLE, read_document
from core.runs.formats.inspect_logs import is_inspect_archive, read_inspect_archive
from core.runs.formats.langfuse import is_langfuse, read_langfuse
from core.runs.formats.reading import Read, in_format, rejection
from core.runs.formats.scores import REQUIRED, STAND_INS, column, read_score
from core.runs.formats.tables import Item, Table, read_delimited, read_workbook
from core.runs.formats.text import check_decoded, open_text
from core.runs.formats.values import DECODER, json_fault, parse, storable_text
from core.runs.limits import MAX_DOCUMENT_BYTES, MEGABYTE
from core.runs.records import Record, Rejected, Skipped

_ZIP = b"PK\x03\x04"
_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"PAR1": "a Parquet file; save it as JSON Lines or CSV",
}
_TOO_LARGE = f"larger than {MAX_DOCUMENT_BYTES // MEGABYTE} MB; save it as JSON Lines, a record to a line"
# Joining files leaves their byte order marks between the lines, and old Windows tools end a file with Ctrl-Z.
_BLANK = " \t\r\n\ufeff\x1a"
_CONTENT = re.compile(f"[^{_BLANK}]")
_OPENS_JSON = re.compile(r'\{|\[\s*([\[\]{"\d]|$)')

_SCORES = Table(
    "score",
    REQUIRED,
    lambda header: [*map(column, header)],
    lambda where, cells, decimal_comma: Record(
        where, read_score(cells, decimal_comma=decimal_comma), SCORE_TABLE
    ),
    dates="at",
    otherwise=f". {FORMATS_READ}",
    stand_ins=STAND_INS,
)
_LANGFUSE = Table(
    "Langfuse",
    ("id",),
    lambda header: [str(heading).strip() or None for heading in header],
    lambda where, cells, decimal_comma: list(read_langfuse(cells, where)),
)

# Reads the records of one JSON value, given its place.
Document = Callable[[Any, str], Iterator[Item | Rejected]]


def read_file(stream: BinaryIO, name: str) -> Iterator[Read]:
    """Every run and score of a seekable file."""
    records = _read_known(stream, storable_text(name))
    yield next(records, Skipped(storable_text(name), "it holds no runs and no scores"))
    yield from records


def _read_known(stream: BinaryIO, name: str) -> Iterator[Read]:
    stream.seek(0)
    start = stream.readline(MEGABYTE // 16)
    if start.startswith(_ZIP) and is_inspect_archive(stream):
        yield from in_format(INSPECT, read_inspect_archive(stream, name))
    elif _is_langfuse_header(start):
        for row in read_items(stream, name, _LANGFUSE, lambda value, where: iter(())):
            yield from [row] if isinstance(row, Rejected) else in_format(LANGFUSE, row)
    else:
        yield from read_items(stream, name, _SCORES, read_document)


def _is_langfuse_header(line: bytes) -> bool:
    line = line.replace(b"\0", b"").partition(b"\r")[0]
    headings = dict.fromkeys(map(bytes.decode, re.findall(rb"\w+", line)))
    # A score table may have been made from an export, and have kept its columns.
    return not re.search(rb"[\[{]", line) and "run_id" not in map(column, headings) and is_langfuse(headings)


def read_items(
    stream: BinaryIO, name: str, table: Table[Item], document: Document[Item]
) -> Iterator[Item | Rejected]:
    """Every item of a seekable file, read as a table or as JSON.

    Bad input is never raised: it is yielded, with its place and cause.
    """
    name = storable_text(name)
    try:
        yield from _read(stream, name, table, document)
    except VetloopError as error:
        yield rejection(name, error)
    except UnicodeError:
        yield Rejected(name, "the text is cut short or damaged; save the file as UTF-8")


def _read(
    stream: BinaryIO, name: str, table: Table[Item], document: Document[Item]
) -> Iterator[Item | Rejected]:
    size = stream.seek(0, SEEK_END)
    stream.seek(0)
    signature = stream.read(4)
    for start, what in _OTHER_FILES.items():
        if signature.startswith(start):
            raise InvalidError(what)
    if b"\0" in signature[:2]:
        raise InvalidError("binary, or UTF-16 without a byte order mark; save the file as UTF-8")
    if signature == _ZIP:
        yield from read_workbook(stream, name, table)
        return
    with open_text(stream) as text:
        head = list(islice(filter(None, (line.strip(_BLANK) and line for line in _starts(text))), 5))
        text.seek(0)
        if not head:
            raise InvalidError("the file is empty")
        if _is_json_lines(head):
            yield from _read_lines(text, name, document)
        elif _OPENS_JSON.match(head[0].strip(_BLANK)):
            if size > MAX_DOCUMENT_BYTES:
                raise TooLargeError(_TOO_LARGE)
            yield from _read_documents(text, name, document)
        else:
            yield from read_delimited(text, name, table)


def _starts(text: TextIO) -> Iterator[str]:
    """Each line, cut off after a megabyte."""
    for line in iter(partial(text.readline, MEGABYTE), ""):
        yield line
        _skip_rest(text, line)


def _lines(text: TextIO) -> Iterator[str | None]:
    """Each line, or None for one that is too long. A long one is measured before it is held."""
    for start in iter(partial(text.readline, MEGABYTE), ""):
        position = None if start.endswith("\n") else text.tell()
        if len(start) + _skip_rest(text, start) > MAX_DOCUMENT_BYTES:
            yield None
        elif position is None:
            yield start
        else:
            text.seek(position)
            yield start + text.readline()


def _skip_rest(text: TextIO, part: str) -> int:
    """Pass over the rest of the line that this is a part of, and return its length."""
    length = 0
    while part and not part.endswith("\n"):
        length += len(part := text.readline(MEGABYTE))
    return length


def _is_json_lines(head: list[str]) -> bool:
    """Whether records stand on lines of their own. The first of them may be broken."""
    if len(head) == 1 or (head[0].lstrip(_BLANK).startswith("[") and not _is_whole(head[0])):
        return False
    return _is_whole(head[0]) or any(line.startswith("{") and _is_whole(line) for line in head[1:])


def _is_whole(line: str) -> bool:
    start = line.strip(_BLANK)
    if not _OPENS_JSON.match(start):
        return False
    try:
        return len(line) == MEGABYTE or parse(start) is not None
    except InvalidError:
        return False


def _read_lines(text: TextIO, name: str, document: Document[Item]) -> Iterator[Item | Rejected]:
    for number, line in enumerate(_lines(text), 1):
        where = f"{name}, line {number}"
        try:
            if line is None:
                raise TooLargeError(_TOO_LARGE)
            if record := line.strip(_BLANK):
                yield from document(parse(check_decoded(record)), where)
        except VetloopError as error:
            yield rejection(where, error)


def _read_documents(text: TextIO, name: str, document: Document[Item]) -> Iterator[Item | Rejected]:
    """Read one JSON value, or several in a row as jq prints them."""
    content = check_decoded(text.read())
    position, line, counted = 0, 1, 0
    while found := _CONTENT.search(content, position):
        line, counted = line + content.count("\n", counted, found.start()), found.start()
        try:
            value, position = DECODER.raw_decode(content, found.start())
        except (ValueError, RecursionError) as error:
            yield Rejected(f"{name}, line {getattr(error, 'lineno', line)}", json_fault(error))
            return
        # An array's records are told by their number.
        yield from document(value, name if isinstance(value, list) else f"{name}, line {line}")
