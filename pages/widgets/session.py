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
from pages.widgets.clicks import once
from pages.widgets.refusals import refusal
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
    reviewer, toasts = access(), _announcements()

    def commit() -> Result:
        with reviewer.write() as ctx:
            result = action(ctx)
        toasts.append(done if isinstance(done, str) else done(result))
        return result

    try:
        return once(commit)
    except VetloopError as error:
        refuse(refusal(error))
        return None


def refuse(why: str) -> None:
    answer("Nothing was changed", why, "bad")


def decide(action: Callable[[Context], object], done: str) -> None:
    """Commit `action` as `attempt` does, and then redraw the page. On a refusal, the page stays as it is."""
    if attempt(lambda ctx: [action(ctx)], done):
        st.rerun()


def announce(message: str) -> None:
    """Queue a toast that survives a rerun or a change of page."""
    _announcements().append(message)


def show_announcements() -> None:
    toasts = _announcements()
    while toasts:
        if message := toasts.pop(0):
            st.toast(plain(message))


def _announcements() -> list[str]:
    toasts: list[str] = st.session_state.setdefault("_announcements", [])
    return toasts
