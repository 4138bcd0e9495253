"""The views of one page. Unlike tabs, only the chosen one computes."""

from collections.abc import Sequence

import streamlit as st


def choose_view(names: Sequence[str], key: str = "view") -> str:
    """Show the control that switches views, and return the chosen one.

    The first is the default. The choice is kept in the URL under `key`.
    """
    # Not with `bind`, which would keep links and buttons from setting or clearing the parameter.
    control, asked = f"_{key} {names}", st.query_params.get(key, "")
    st.session_state[control] = chosen = asked if asked in names else names[0]
    st.segmented_control(
        "View",
        names,
        required=True,
        wrap=True,
        key=control,
        on_change=lambda: st.query_params.update({key: st.session_state[control]}),
        label_visibility="collapsed",
    )
    return chosen
