"""Splits text into words exactly as FTS5 does, so that a search finds the same runs on either database."""

import hashlib
import sqlite3
import threading
from functools import cache

# An entry of a PostgreSQL index takes at most 2,700 bytes, and a log may hold a whole file as one word.
_LONGEST_WORD = 64


def words_of(text: str) -> list[str]:
    words = text.translate(_folding()).split(" ")
    return [word if len(word) <= _LONGEST_WORD else _fingerprint(word) for word in words if word]


class _Folding(dict[int, str]):
    """A translation table that asks FTS5, once, what each character becomes.

    That is its plain small letter, nothing, or a space.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sqlite = sqlite3.connect(":memory:", check_same_thread=False)
        self._sqlite.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
        self._sqlite.execute("CREATE VIRTUAL TABLE found USING fts5vocab(probe, instance)")

    def __missing__(self, code: int) -> str:
        with self._lock:
            self._sqlite.execute("INSERT INTO probe VALUES (?)", [f"a{chr(code)}a"])
            words = [word for (word,) in self._sqlite.execute("SELECT term FROM found")]
            self._sqlite.rollback()
        self[code] = words[0][1:-1] if len(words) == 1 else " "
        return self[code]


@cache
def _folding() -> _Folding:
    return _Folding()


def _fingerprint(word: str) -> str:
    return "#" + hashlib.blake2b(word.encode(), digest_size=12).hexdigest()
