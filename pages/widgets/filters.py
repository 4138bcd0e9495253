"""The filters of a paged list. Each is kept in the URL, under its name.

A bound widget would put labels in the URL, and silently drop a value that it does not offer.
"""

from collections.abc import Mapping, Sequence

import streamlit as st


def choose_filter(
    label: str,
    name: str,
    offered: Mapping[str, str] | Sequence[str],
    *,
    unset: str = "Any",
    typed: bool = False,
) -> str | None:
    """Show a select box, and return its value. With `typed`, it also takes a value that is not offered."""
    labels = offered if isinstance(offered, Mapping) else {value: value for value in offered}
    key, value = _from_url(name)
    st.session_state[key] = value
    st.selectbox(
        label,
        [*labels, value] if value and value not in labels else [*labels],
        None,
        format_func=lambda option: labels.get(option, option),
        key=key,
        placeholder=unset,
        accept_new_options=typed,
        on_change=lambda: _to_url(name, st.session_state[key]),
    )
    return value


def type_filter(label: str, name: str, placeholder: str) -> str:
    """Show a text box, and return its text, trimmed."""
    key, value = _from_url(name)
    st.session_state[key] = value or ""
    st.text_input(
        label, key=key, placeholder=placeholder, on_change=lambda: _to_url(name, st.session_state[key])
    )
    return value or ""


def page_asked_for(name: str, filters: object) -> str | None:
    """The page that the URL names under `name`. A change of the filters leads back to the first.

    A link, or the browser's Back button, changes the page along with the filters, and is followed.
    """
    key, page = f"_paged by {name}", st.query_params.get(name)
    earlier_filters, earlier_page = st.session_state.get(key, (filters, page))
    if page and page == earlier_page and filters != earlier_filters:
        del st.query_params[name]
        page = None
    st.session_state[key] = filters, page
    return page


def _from_url(name: str) -> tuple[str, str | None]:
    return f"_filter_{name}", st.query_params.get(name, "").strip() or None


def _to_url(name: str, value: str | None) -> None:
    if value := (value or "").strip():
        st.query_params[name] = value
    else:
        st.query_params.pop(name, None)
