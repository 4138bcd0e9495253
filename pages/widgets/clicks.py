"""One click is one action, however often the browser sends it.

A second click stops the run of the first and starts another, on another thread. By then the first may
have committed without showing the result. `clicks.js` drops the repeats that would come later than that.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

Result = TypeVar("Result")


@dataclass
class _Clicks:
    """A plain object, since any use of `st.session_state` is a point at which a run can be stopped."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    # For the buttons whose result has not been drawn yet: the run that acted, and that result.
    undrawn: dict[frozenset[str], tuple[object, Any]] = field(default_factory=dict)
    shown: dict[str, Any] = field(default_factory=dict)
    being_drawn: dict[str, Any] = field(default_factory=dict)


def once(action: Callable[[], Result]) -> Result:
    """Carry out the action of the button that was clicked. A repeated click gets the first one's result."""
    run, clicks = get_script_run_ctx(), _clicks()
    # The runs of a fragment take turns, and none of them draws the whole page.
    states = run.session_state.get_widget_states() if run and not run.fragment_ids_this_run else []
    buttons = frozenset(state.id for state in states if state.trigger_value)
    with clicks.lock:
        acted, earlier = clicks.undrawn.get(buttons, (run, None))
        if acted is not run:
            return cast(Result, earlier)
        result = action()
        if buttons:
            clicks.undrawn[buttons] = run, result
        return result


def last_shown(name: str, current: Result) -> Result:
    """The value on the page when it was clicked. `current` takes its place once it has been drawn.

    A click redraws the page before it is handled, but it was meant for what stood there before.
    """
    run, clicks = get_script_run_ctx(), _clicks()
    before: Result = clicks.shown.get(name, current)
    (clicks.shown if run and run.fragment_ids_this_run else clicks.being_drawn)[name] = current
    return before


def page_drawn() -> None:
    """Say that the page shows the result of every click so far, so the next click is a new decision."""
    clicks = _clicks()
    clicks.shown |= clicks.being_drawn
    clicks.being_drawn.clear()
    clicks.undrawn.clear()


def drop_repeated_clicks() -> None:
    st.html(_script(), unsafe_allow_javascript=True)


def _clicks() -> _Clicks:
    return cast(_Clicks, st.session_state.setdefault("_clicks", _Clicks()))


@cache
def _script() -> str:
    return f"<script>{Path(__file__).with_suffix('.js').read_text('utf-8')}</script>"
