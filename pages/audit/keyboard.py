"""The keyboard form: what the browser is given, and the one message that it sends back for an item."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import streamlit as st
from pydantic import BaseModel

from core.audits.forms import Question
from core.audits.labels import LONGEST_NOTE
from core.audits.queue import Entry, Place, Sheet
from core.base.errors import VetloopError

_KEY = "audit_form"
_ACKNOWLEDGED = "_audit_acknowledged"
_BROWSER_COOKIE = "vetloop_browser"
_MOST_MARKS = 100
_HINTS = "↑ ↓ dimension · ← → save and move · / note · J K scroll · O unfold steps"


class Message(BaseModel, frozen=True):
    id: str
    # The audit and the reviewer that the form was drawn for.
    scope: str
    action: Literal["submit", "skip", "go", "finish"]
    item: int | None
    target: int | None = None
    values: dict[str, float | None] = {}
    note: str = ""
    # The key of the reviewer's own answer that the form showed, or 0.
    replaces: int | None = None


def browser_id() -> str:
    """Tells apart people who share a name. The form keeps it in a cookie, so that it outlives a reload."""
    stored = str(st.context.cookies.get(_BROWSER_COOKIE, ""))
    known: str = st.session_state.setdefault("_browser", stored[:32] if stored.isalnum() else uuid4().hex)
    return known


def show_form(place: Place, sheet: Sheet | None, *, scope: str, receive: Callable[[Message], None]) -> None:
    """Show the scoring form for the current item.

    Without a current item, it says that the queue is done. `receive` runs before the page is redrawn.
    """

    def on_sent() -> None:
        # A message that was sent again may arrive when the form has left the page.
        if not (sent := st.session_state.get(_KEY, {}).get("sent")):
            return
        message, error = Message.model_validate(sent), None
        try:
            receive(message)
        except VetloopError as refusal:
            error = str(refusal)
        st.session_state[_ACKNOWLEDGED] = {"id": message.id, "error": error}

    data = _progress(place) | {
        "item": place.current and sheet and _item(place.current, sheet),
        "hints": _HINTS + (" · D documents" if sheet and sheet.form.rubric else ""),
        "cookie": f"{_BROWSER_COOKIE}={browser_id()}",
        "scope": scope,
        "acknowledged": st.session_state.get(_ACKNOWLEDGED),
        "longest_note": LONGEST_NOTE,
    }
    # Registering the same definition again changes nothing, and keeps the work out of import time.
    mount = st.components.v2.component(
        _KEY,
        html='<section class="au-form" tabindex="-1" aria-label="Scoring form"></section>',
        js=Path(__file__).with_suffix(".js").read_text("utf-8"),
        isolate_styles=False,
    )
    mount(key=_KEY, data=data, on_sent_change=on_sent)


def _progress(reached: Place) -> dict[str, Any]:
    queue, current = reached.queue, reached.current
    place = queue.index(current) if current else len(queue)
    first = max(0, min(place - _MOST_MARKS // 2, len(queue) - _MOST_MARKS))
    states = [entry.state for entry in queue]
    counts = [f"{states.count(state):,} {state}" for state in ("labelled", "skipped") if state in states]
    if reached.with_colleagues:
        counts.append(f"{reached.with_colleagues:,} taken by others")
    ending = "No item is free" if reached.open_elsewhere else "Your part is done"
    return {
        "title": f"Item {place + 1:,} of {len(queue):,}" if current else ending,
        "detail": " · ".join(counts),
        "marks": [
            {"key": entry.item.key, "state": entry.state, "name": f"Item {number}: {entry.state}"}
            for number, entry in enumerate(queue[first : first + _MOST_MARKS], first + 1)
        ],
        "previous": queue[place - 1].item.key if place else None,
        "next": queue[place + 1].item.key if place + 1 < len(queue) else None,
    }


def _item(entry: Entry, sheet: Sheet) -> dict[str, Any]:
    typed = {name: "n/a" if value is None else f"{value:.15g}" for name, value in sheet.values.items()}
    return {
        "key": entry.item.key,
        "state": entry.state,
        "answer": entry.answer.key if entry.answer else 0,
        "questions": [_question(question) for question in sheet.form.questions],
        "typed": [typed.get(question.dimension, "") for question in sheet.form.questions],
        "note": sheet.note,
    }


def _question(question: Question) -> dict[str, Any]:
    """A question as the browser's form takes it.

    A scale whose levels do not fit on the digit keys takes a typed number, like a continuous one.
    """
    scale = question.scale
    described = {level.value: level for level in question.levels}
    levels = [
        {
            "keys": [str(value), "fp"[value]] if scale.binary else [str(value)],
            "text": described[value].description if described else scale.show(value).title() * scale.binary,
            "example": described[value].example if described else "",
            "described": bool(described),
        }
        for value in scale.levels
        if scale.low >= 0 and scale.high <= 9
    ]
    passing = "" if scale.binary else f"A score of {scale.pass_rule} passes."
    return {
        "name": question.dimension,
        "text": f"{question.text} {passing}".strip(),
        "scale": "1 for pass, 0 for fail" if scale.binary else str(scale),
        "low": scale.low,
        "high": scale.high,
        "levels": levels,
    }
