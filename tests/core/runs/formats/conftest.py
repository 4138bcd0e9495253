import io
import json

import pytest

from core.runs.formats import read_file
from core.runs.records import Record, Rejected


@pytest.fixture
def read():
    """Read bytes, text or a JSON value as a file: its items, and its rejections as "where: why"."""

    def read_all(content):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        records = list(read_file(io.BytesIO(content), "f"))
        items = [record.item for record in records if isinstance(record, Record)]
        return items, [f"{record.where}: {record.why}" for record in records if isinstance(record, Rejected)]

    return read_all


@pytest.fixture
def clean(read):
    """The items of a file that must have no rejection."""

    def items_of(content):
        items, rejected = read(content)
        assert rejected == []
        return items

    return items_of
