"""The pages of the manual, and the examples in them."""

import re
import shlex
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).parents[1]
_DOCS = sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))
PAGES = ["README.md", "sdk/README.md", *_DOCS]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def prose_of(page):
    return _BLOCK.sub("", text_of(page))


def blocks(page, *languages):
    return [code for language, code in _BLOCK.findall(text_of(page)) if language in languages]


def pages_with(*languages):
    return [page for page in PAGES if blocks(page, *languages)]


def shell_lines(page):
    """The words of each command, up to any redirection."""
    pending = ""
    for line in "".join(blocks(page, "sh", "bash")).replace("\\\n", "").splitlines(keepends=True):
        pending += line
        with suppress(ValueError):  # A quotation goes on in the next line.
            words, pending = shlex.split(pending, comments=True), ""
            if words:
                yield list(takewhile(lambda word: word not in (">", "|", "&", "&&"), words))
    assert not pending, f"{page} leaves a quotation open"
