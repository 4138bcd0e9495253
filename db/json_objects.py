"""Conditions on a column that holds a JSON object, which mean the same on every database."""

from typing import Any

from sqlalchemy import ColumnElement, Text, case, cast, func, select
from sqlmodel import Session


def has_member(session: Session, column: Any, name: str, value: str | None) -> ColumnElement[bool]:
    """The condition that the object has this name, and this value if one is given.

    Values are compared as text: a string without its quotes, and anything else as JSON writes it.
    """
    text: Any
    if session.get_bind().dialect.name == "sqlite":
        members = func.json_each(column).table_valued("key", "value", "type")
        # SQLite gives true and false as 1 and 0.
        text = case(
            (members.c.type.in_(["true", "false"]), members.c.type), else_=cast(members.c.value, Text)
        )
    else:
        members = func.json_each_text(column).table_valued("key", "value")
        text = members.c.value
    named = select(members.c.key).where(members.c.key == name)
    return (named if value is None else named.where(text == value)).exists()
