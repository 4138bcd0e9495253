"""The views of one page. Unlike tabs, only the chosen one computes."""

from collections.abc import Sequence

import streamlit as st


def choose_view(names: Sequence[str], key: str = "view") -> str:
    """The first is the default. The choice is kept in the URL under `key`."""
    return st.segmented_control(
        "View",
        names,
        default=names[0],
        required=True,
        key=key,
        bind="query-params",
        label_visibility="collapsed",
    )
