"""A file's bytes as text, in the encodings that editors and spreadsheets save."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import BinaryIO, TextIO

from charset_normalizer import from_bytes

from core.base.errors import InvalidError
from core.runs.limits import MEGABYTE

_LEGACY_ENCODINGS = ["gb18030", "cp950", "cp1252"]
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
    # One damaged character must not turn a UTF-8 file into another encoding.
    decoded = sample.decode(errors="replace")
    if decoded.count("\N{REPLACEMENT CHARACTER}") * 3 <= len(re.sub(r"[\0-\x7f]+", "", decoded)):
        return "utf-8"
    guess = from_bytes(sample, cp_isolation=_LEGACY_ENCODINGS).best()
    return guess.encoding if guess else "utf-8"
