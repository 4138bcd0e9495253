"""The full-text index of runs: SQLite's FTS5, keyed by run and holding no copy of the text."""

from collections.abc import Sequence

from sqlalchemy import Select, column, literal_column, select, table
from sqlmodel import Session

_index = table("run_text", column("rowid"))


def add(session: Session, texts: Sequence[tuple[int, str]]) -> None:
    if texts:
        session.connection().exec_driver_sql("INSERT INTO run_text(rowid, text) VALUES (?, ?)", texts)


def remove(session: Session, texts: Sequence[tuple[int, str]]) -> None:
    """Each text must be exactly what was added, since the index has no copy to look it up in."""
    if texts:
        statement = "INSERT INTO run_text(run_text, rowid, text) VALUES ('delete', ?, ?)"
        session.connection().exec_driver_sql(statement, texts)


def compact(session: Session) -> None:
    """Removed words stay in the file until their segments are merged."""
    session.connection().exec_driver_sql("INSERT INTO run_text(run_text) VALUES ('optimize')")


def matching(phrases: Sequence[str]) -> Select[int]:
    """The keys of the runs that hold every phrase. Quoting keeps FTS5's operators out of reach."""
    query = " ".join('"' + phrase.replace('"', '""') + '"' for phrase in phrases)
    return select(_index.c.rowid).where(literal_column("run_text").op("MATCH")(query))
