"""A file's bytes as text, in the encodings that editors and spreadsheets save."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from typing import BinaryIO, TextIO

import chardet

from core.base.errors import InvalidError
from core.runs.limits import MEGABYTE

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "gb18030", "big5", "cp1252"]
_WORD_BEYOND_ASCII = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][\x80-\xff@-~]*[\0-?]?")
_ENOUGH_WORDS, _ENOUGH_BLOCKS = 500, 16
_START = 4096
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def open_text(stream: BinaryIO) -> Iterator[TextIO]:
    """Open a stream as text, in the encoding that its bytes suggest.

    Bytes that do not decode are marked, so that `check_decoded` refuses only the record that has them.
    """
    found = chardet.detect(_sample(stream), include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    text = io.TextIOWrapper(stream, found["encoding"] or "utf-8", errors="surrogateescape", newline=None)
    try:
        yield text
    finally:
        # The stream is the caller's to close.
        if not stream.closed:
            text.detach()


def check_decoded(text: str) -> str:
    if not text.isascii() and _UNDECODED.search(text):
        raise InvalidError("some bytes are not in the encoding of the rest; save the file as UTF-8")
    return text


def _sample(stream: BinaryIO) -> bytes:
    """The bytes to detect the encoding from.

    It holds each telling word once: a table repeats a few, and the first may follow a million English lines.
    """
    stream.seek(0)
    start = stream.read(_START)
    stream.seek(0)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return start  # Picking words out would cut its characters in half.
    words: dict[bytes, None] = {}
    blocks = iter(lambda: stream.read(MEGABYTE) + stream.readline(MEGABYTE), b"")
    for block in islice(filterfalse(bytes.isascii, blocks), _ENOUGH_BLOCKS):
        words |= dict.fromkeys(_WORD_BEYOND_ASCII.findall(block))
        if len(words) >= _ENOUGH_WORDS:
            break
    stream.seek(0)
    return b"".join(words)
