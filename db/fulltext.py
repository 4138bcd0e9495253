"""The full-text index of runs, keyed by run.

On SQLite it is FTS5, which holds no copy of the text. PostgreSQL's own text search forgets where a word
stands after 16,383 of them, so there a GIN index finds the runs with all the words, and a copy of the
words confirms each phrase.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ARRAY, Select, Text, cast, column, func, literal_column, select, table
from sqlmodel import Session

from db.bulk import chunks
from db.words import words_of

TABLE = "run_text"
_index = table(TABLE, column("rowid"), column("text"))


def add(session: Session, texts: Sequence[tuple[int, str]]) -> None:
    if texts and _has_fts5(session):
        session.connection().exec_driver_sql("INSERT INTO run_text(rowid, text) VALUES (?, ?)", texts)
    elif texts:
        rows = [{"rowid": key, "text": _spaced(words_of(text))} for key, text in texts]
        session.connection().execute(_index.insert(), rows)


def remove(session: Session, texts: Sequence[tuple[int, str]]) -> None:
    """Remove runs' texts from the index.

    Each text must be exactly what was added, since FTS5 has no copy to look it up in.
    """
    if texts and _has_fts5(session):
        statement = "INSERT INTO run_text(run_text, rowid, text) VALUES ('delete', ?, ?)"
        session.connection().exec_driver_sql(statement, texts)
    elif texts:
        session.connection().execute(_index.delete().where(_index.c.rowid.in_([key for key, _ in texts])))


def clear(session: Session) -> None:
    fts5 = "INSERT INTO run_text(run_text) VALUES ('delete-all')"
    session.connection().exec_driver_sql(fts5 if _has_fts5(session) else "TRUNCATE run_text")


def compact(session: Session) -> None:
    """Merge the index's segments, since FTS5 keeps removed words in the file until then."""
    if _has_fts5(session):
        session.connection().exec_driver_sql("INSERT INTO run_text(run_text) VALUES ('optimize')")


def matching(session: Session, phrases: Sequence[str]) -> Select[int]:
    """The keys of the runs that hold every phrase."""
    keys: Select[int] = select(_index.c.rowid)
    if _has_fts5(session):
        # Quoting keeps FTS5's operators out of reach.
        query = " ".join('"' + phrase.replace('"', '""') + '"' for phrase in phrases)
        return keys.where(literal_column(TABLE).op("MATCH")(query))
    wanted = [words_of(phrase) for phrase in phrases]
    # Spelled as in the index's definition.
    held: Any = func.string_to_array(_index.c.text, literal_column("' '"))
    every_word = held.op("@>")(cast([word for words in wanted for word in words], ARRAY(Text)))
    in_order = [func.strpos(_index.c.text, _spaced(words)) > 0 for words in wanted if len(words) > 1]
    return keys.where(every_word if any(wanted) else literal_column("false"), *in_order)


def holding(session: Session, word: str, keys: Iterable[int]) -> set[int]:
    """Those of these keys whose runs hold the word. Each is looked up, so they should be few."""
    return {
        key
        for some in chunks(keys)
        for key in session.scalars(matching(session, [word]).where(_index.c.rowid.in_(some)))
    }


def _has_fts5(session: Session) -> bool:
    return session.get_bind().dialect.name == "sqlite"


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "
