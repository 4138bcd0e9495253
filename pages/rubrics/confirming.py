"""Saving in two steps, where the save does more than a person may expect."""

from collections.abc import Callable

import streamlit as st

from core.base.errors import VetloopError
from core.base.workspace import Context
from pages.widgets import text
from pages.widgets.session import locked, reading


def confirmed(key: str, clicked: bool, wanted: object, effects: Callable[[Context], list[str]]) -> bool:
    """Whether to save now: at the click if `wanted` has no effects, and otherwise once they were accepted.

    The question lapses when `wanted` changes, so that the answer is about what is on screen.
    """
    key = f"_confirm {key}"
    if clicked:
        st.session_state[key] = wanted
    if st.session_state.get(key) != wanted:
        return False
    try:
        with reading() as ctx:
            found = effects(ctx)
    except VetloopError:  # Saving shows the same refusal.
        found = []
    if found:
        text.answer("Before you save", " ".join(found), "warn")
        with st.container(horizontal=True):
            accepted = st.button("Save anyway", type="primary", key=f"{key} yes", disabled=locked())
            st.button("Do not save", key=f"{key} no", on_click=st.session_state.pop, args=[key, None])
        if not accepted:
            return False
    del st.session_state[key]
    return True
