"""Editing something that is stored, and that a colleague may change meanwhile.

    edit = Edit(f"cause {group.key}")
    cause = edit.ask(st.text_area, "Cause", group.cause)
    if edit.submitted("Save"):
        edit.decide(partial(settle_cause, cause=cause), "Saved.")

What is typed outlives a change of view, page or project. A field that was left alone follows the stored
value. One that was changed keeps its text, and the colleague's change is shown above the button.
There is no `st.form` here, since a form holds back what was typed until it is submitted.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import unified_diff
from typing import Any, TypeVar
from uuid import uuid4

import streamlit as st

from core.base.rights import Need
from core.base.text import as_text
from core.base.workspace import Context
from pages.widgets import diffs, text
from pages.widgets.session import access, attempt, locked

Value = TypeVar("Value")

KEY_PREFIX = "_edit "


@dataclass
class _Field:
    label: str
    began: Any
    stored: Any
    changed_here: bool = False


@dataclass
class _Memory:
    # Part of every widget's key, so that a new edit starts with new widgets.
    id: str = field(default_factory=lambda: uuid4().hex[:8])
    fields: dict[str, _Field] = field(default_factory=dict)
    changes_found: int = 0
    conflict_shown: bool = False
    ended: bool = False
    state: dict[str, Any] = field(default_factory=dict)


class Edit:
    """One person's edit of one thing. `name` says which thing, such as "experience exp-12"."""

    def __init__(self, name: str) -> None:
        self._name = f"{KEY_PREFIX}{access().project} {name}"
        if self._name not in st.session_state or st.session_state[self._name].ended:
            st.session_state[self._name] = _Memory()
        self._memory: _Memory = st.session_state[self._name]
        self._button_shown = self._button
        self.unsaved = False

    def key(self, name: str) -> str:
        return f"{self._name} {self._memory.id} {name}"

    def kept(self, name: str, start: Value) -> Value:
        """An object that lasts as long as this edit, such as its list of rows."""
        kept: Value = self._memory.state.setdefault(name, start)
        return kept

    def ask(
        self, widget: Callable[..., Any], label: str, stored: Value, *, name: str = "", **options: Any
    ) -> Value:
        """Show a widget that starts at the stored value. `name` tells apart fields that share a label."""
        key, known = self.key(name or label), self._memory.fields.get(name or label)
        before = known.stored if known else stored
        if key not in st.session_state or (st.session_state[key] == before != stored):
            st.session_state[key] = stored
        typed: Value = widget(label, key=key, persist_state="session", **never_empty(widget, options))
        self.watch(label, stored, typed, name=name)
        return typed

    def watch(self, label: str, stored: object, typed: object, *, name: str = "") -> None:
        """Compare a stored value with what will replace it, for a field that `ask` cannot show."""
        known = self._memory.fields.setdefault(name or label, _Field(label, stored, stored))
        known.changed_here = _lines(typed) != _lines(stored)
        self.unsaved |= known.changed_here
        if stored != known.stored:
            known.stored = stored
            self._memory.changes_found += 1

    def submitted(
        self,
        label: str,
        need: Need = "review",
        *,
        by: str | None = None,
        cancel: Callable[[], None] | None = None,
        primary: bool = True,
    ) -> bool:
        """Show the button that saves, and return whether it was clicked.

        A change by someone else makes it a new button, so a click counts only once that change is on screen.
        `by` made the latest stored change. `cancel` leaves the form, if it has a page to itself.
        """
        memory = self._memory
        changed = [one for one in memory.fields.values() if one.stored != one.began]
        memory.conflict_shown |= bool(changed and (self.unsaved or st.session_state.get(self._button_shown)))
        if not memory.conflict_shown:
            for one in changed:
                one.began = one.stored
        clash = memory.conflict_shown and any(one.changed_here for one in changed)
        with st.container():
            if memory.conflict_shown and changed:
                _show_conflict(changed, by, clash=clash)
        with st.container(horizontal=True, vertical_alignment="center"):
            clicked = st.button(
                "Replace theirs with mine" if clash else label,
                self._button,
                type="primary" if primary else "secondary",
                disabled=locked(need),
            )
            if locked(need):
                text.note(
                    f"Only {'an admin' if need == 'admin' else 'a reviewer or an admin'} can save this."
                )
            if cancel and st.button("Cancel", self.key("cancel")):
                self.end()
                cancel()
            elif self.unsaved and not cancel:
                st.button("Discard my changes", self.key("discard"), on_click=self.end, type="tertiary")
            if self.unsaved:
                # For `clicks.js`, which asks before a reload or a link would lose the text.
                text.html('<span class="vl-unsaved"></span>')
        return clicked

    def attempt(
        self, action: Callable[[Context], Value], done: str | Callable[[Value], str] = ""
    ) -> Value | None:
        """Commit the action as `session.attempt` does, and end the edit. A refusal keeps what was typed."""

        # Straight after the commit, before another click can stop this run and take it for a colleague's.
        def end(result: Value) -> str:
            self.end()
            return done if isinstance(done, str) else done(result)

        return attempt(action, end)

    def decide(self, action: Callable[[Context], object], done: str) -> None:
        if self.attempt(lambda ctx: [action(ctx)], done):
            st.rerun()

    def end(self) -> None:
        self._memory.ended = True

    @property
    def _button(self) -> str:
        # `clicks.js` knows the button by these words.
        return self.key(f"save the edit {self._memory.changes_found}")


def never_empty(widget: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """Require a number unless it has `value=None`. Streamlit takes an emptied one for the lowest allowed."""
    required = getattr(widget, "__name__", "") == "number_input" and "value" not in options
    return options | {"value": None, "required": True} if required else options


def _show_conflict(changed: list[_Field], by: str | None, *, clash: bool) -> None:
    next_step = (
        "Saving now replaces their change with what is in your form."
        if clash
        else "The form now includes their change. Check it, and save again."
    )
    headline = f"{by or 'Someone'} changed this while you had it open"
    text.answer(headline, f"Nothing of yours is saved yet. {next_step}", "warn")
    shown = (
        diffs.diff(
            one.label,
            [*unified_diff(_lines(one.began), _lines(one.stored), lineterm="", n=1)][3:],
            "You changed this too" * one.changed_here,
        )
        for one in changed
    )
    text.html("{}", text.joined(shown))


def _lines(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    shown = (("Yes" if item else "No") if isinstance(item, bool) else as_text(item) for item in items)
    return "\n".join(shown).strip().splitlines()
