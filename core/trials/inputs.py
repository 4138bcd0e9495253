"""A case's input that is an object, messages or a conversation, and the text that stands for it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from core.base.errors import InvalidError
from core.base.text import as_text, counted
from core.runs.formats.messages import is_message, read_message
from core.runs.formats.payloads import question_in
from core.runs.formats.values import Json, unpacked
from core.trials.cases import Case, plain_name, said_in

# The key of a case's data that holds the input, as the file gave it.
INPUT = "input"
HISTORY, TURNS = "history", "turns"


def asked_in(given: Any) -> str | None:
    """The question in an object, or the latest that the user said in messages."""
    return question_in(given) if isinstance(given, dict) or _is_chat(given) else None


def with_input(fields: Json) -> Json:
    """A case's fields, with a task that is no text moved into its data."""
    if not isinstance(given := fields["task"], dict | list):
        return fields
    if _is_chat(given) and len(given) > 1 and "expected" not in fields:
        # A logged conversation ends with its answer, which the agent on trial must not be handed.
        last = read_message(given[-1])[-1]
        if last.role == "assistant" and last.text.strip():
            given, fields = given[:-1], fields | {"expected": last.text.strip()}
    return fields | {"task": _text_of(given), "data": {INPUT: given} | fields["data"]}


def with_conversation(cells: Json) -> Json:
    """A row's cells, with its history and its turns as fields.

    Files have long had columns of these names for other things, so one that holds anything else stays data.
    """
    cells = dict(cells)
    for heading in list(cells):
        name, value = plain_name(heading), unpacked(cells[heading])
        if name == HISTORY and (value == [] or _is_chat(value)):
            del cells[heading]
            cells[HISTORY] = value
        elif name == TURNS and "task" not in cells:
            del cells[heading]
            if turns := _user_turns(value):
                cells |= {TURNS: turns, "task": turns[0]}
        elif name == TURNS and isinstance(value, list) and value[:1] == [cells["task"]]:
            del cells[heading]
            cells[TURNS] = value
    return cells


def earlier_turns(case: Case) -> list[str]:
    """What the user said before the first turn that is run."""
    given = case.data.get(INPUT)
    return said_in(case.history) + (
        said_in(given)[:-1] if isinstance(given, list) and _is_chat(given) else []
    )


def conversation_of(case: Case) -> list[tuple[str, str]]:
    """Each message of a case under a title, for people."""
    history = [(item, read_message(item)[-1]) for item in case.history]
    before = [(f"History: {one.role}", one.text or as_text(item)) for item, one in history]
    return before + [(f"Turn {number}", turn) for number, turn in enumerate(case.turns or [case.task], 1)]


def input_notes(cases: Sequence[Case]) -> Iterator[str]:
    if count := sum(case.is_conversation for case in cases):
        yield (
            f"{counted(count, 'case is a conversation', 'cases are conversations')}. Your function is called "
            "once for each turn, and gets the messages so far as case.messages."
        )
    unread = {plain_name(name) for case in cases for name in case.data}
    if HISTORY in unread:
        yield "A history that is no JSON list of messages, each with a role, was kept as data."
    if TURNS in unread:
        yield "Turns beside a task were kept as data. To run them in order, leave the task out."
    if count := sum(isinstance(case.data.get(INPUT), dict | list) for case in cases):
        yield (
            f"{counted(count, 'case has', 'cases have')} an object or messages as the input. "
            "Your function gets that as case.input, and as text in case.text."
        )


def _user_turns(value: Any) -> list[str]:
    if isinstance(value, str) and not value.lstrip().startswith('["'):
        return [turn.strip() for turn in re.split(r"[|\n]", value) if turn.strip()]
    if _is_chat(value) and len(said := said_in(value)) == len(value):
        return said
    if isinstance(value, list) and all(isinstance(turn, str | int | float) for turn in value):
        return [as_text(turn) for turn in value]
    raise InvalidError("the turns must be a JSON list of what the user says, or have one on each line")


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def _text_of(given: Any) -> str:
    """The question, then all else that the input holds, for an agent, a judge or a person who reads text."""
    if not (asked := asked_in(given)):
        return as_text(given)
    return "\n\n".join(filter(None, [asked, "\n".join(_context(given, asked))]))


def _context(value: Any, asked: str, name: str = "") -> Iterator[str]:
    if is_message(value) or _is_chat(value):
        yield from _turns(value if isinstance(value, list) else [value], asked)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _context(item, asked, f"{name}.{key}" if name else key)
    elif as_text(value).strip() not in ("", asked):
        yield f"{name}: {as_text(value)}"


def _turns(items: list[Json], asked: str) -> Iterator[str]:
    turns = [
        (message.role, message.text.strip(), item) for item in items for message in read_message(item)[-1:]
    ]
    if turns[-1][:2] == ("user", asked):
        turns.pop()
    if turns:
        yield "The conversation so far:"
    for role, text, item in turns:
        yield f"{role}: {text or as_text(item)}"
