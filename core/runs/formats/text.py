"""A file's bytes as text, in the encodings that editors and spreadsheets save."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import BinaryIO, TextIO

import chardet

from core.base.errors import InvalidError
from core.runs.limits import MEGABYTE

_EXCEL_ENCODINGS = ["gb18030", "big5", "cp1252"]
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def open_text(stream: BinaryIO) -> Iterator[TextIO]:
    """Bytes that do not decode are marked, so that `check_decoded` refuses only the record that has them."""
    encoding = _encoding(stream)
    stream.seek(0)
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline=None)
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


def _encoding(stream: BinaryIO) -> str:
    stream.seek(0)
    if (marked := json.detect_encoding(stream.read(4))) != "utf-8":
        return marked
    stream.seek(0)
    # The first Chinese word may come after a million English lines.
    lines = iter(partial(stream.readline, MEGABYTE // 16), b"")
    sample = b"".join(islice((line for line in lines if not line.isascii()), 50))
    if _is_mostly(sample, "utf-8"):
        return "utf-8"
    # A table may hold only a word or two of Chinese, too little for any detector to go by.
    if _is_mostly(sample, "gb2312", damaged_share=0):
        return "gb18030"
    return chardet.detect(sample, include_encodings=_EXCEL_ENCODINGS)["encoding"] or "utf-8"


def _is_mostly(sample: bytes, encoding: str, damaged_share: float = 0.3) -> bool:
    """One damaged character must not turn a UTF-8 file into another encoding."""
    beyond_ascii = re.sub(r"[\0-\x7f]+", "", sample.decode(encoding, "surrogateescape"))
    return len(_UNDECODED.findall(beyond_ascii)) <= damaged_share * len(beyond_ascii)
