"""Moving between the page's views after a button has done its work."""

from typing import NoReturn

import streamlit as st

_WANTED = "_judge_view"


def switch_view(name: str) -> NoReturn:
    """The control owns `view` in the URL, and takes a new value only before it is drawn."""
    st.session_state[_WANTED] = name
    st.rerun()


def apply_switch() -> None:
    if name := st.session_state.pop(_WANTED, None):
        st.session_state["view"] = name
