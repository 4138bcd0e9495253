"""The browser session's project and reviewer, and its way into the engine."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

import streamlit as st

from core.base.errors import VetloopError
from core.base.rights import Need
from core.base.workspace import Access, Context
from core.runs.units import Unit, unit_name
from core.team.people import access_as
from pages.widgets.text import answer, plain
from pages.widgets.visitor import signed_in, workspace

Result = TypeVar("Result")


def access() -> Access:
    if person := signed_in():
        return access_as(workspace(), st.session_state["_project"], person)
    return workspace().access(st.session_state["_project"], st.session_state["_reviewer"])


def locked(need: Need = "review") -> bool:
    """Whether this person lacks a right. For `disabled=` on a control that the engine would refuse them."""
    return need not in access().rights().needs


def reading() -> AbstractContextManager[Context]:
    return access().read()


def project_unit() -> Unit:
    """The noun for what the project counts, for text that has no figure at hand to take it from."""
    with reading() as ctx:
        return unit_name(ctx)


def attempt(action: Callable[[Context], Result], done: str | Callable[[Result], str] = "") -> Result | None:
    """Commit `action` and queue `done` as a toast; or show why it was refused, and return None."""
    try:
        with access().write() as ctx:
            result = action(ctx)
    except VetloopError as error:
        answer("Nothing was changed", str(error), "bad")
        return None
    announce(done if isinstance(done, str) else done(result))
    return result


def decide(action: Callable[[Context], object], done: str) -> None:
    """Commit `action` as `attempt` does, and then redraw the page. On a refusal, the page stays as it is."""
    if attempt(lambda ctx: [action(ctx)], done):
        st.rerun()


def last_shown(name: str, current: Result) -> Result:
    """The value that the page showed last time. `current` is kept for the next.

    A click redraws the page before it is handled, but it was meant for what stood there before.
    """
    before: Result = st.session_state.get(name, current)
    st.session_state[name] = current
    return before


def announce(message: str) -> None:
    """Queue a toast that survives a rerun or a change of page."""
    if message:
        st.session_state.setdefault("_announcements", []).append(message)


def show_announcements() -> None:
    for message in st.session_state.pop("_announcements", []):
        st.toast(plain(message))
