"""Failures: why runs fail, and what is being done about each cause."""

import streamlit as st

from core.mining.learning import last_pass
from pages.failures import dropped, group, listing, pairs, remedies, running
from pages.widgets import links
from pages.widgets.session import reading
from pages.widgets.views import choose_view

_VIEWS = {
    "Causes": listing.show_causes,
    "Remedies": remedies.show_remedies,
    "To fix": listing.show_to_fix,
    "Closed": listing.show_closed,
    "Dropped": dropped.show_dropped,
    "Pairs": pairs.show_pairs,
    "Settings": running.show_settings,
}


def show() -> None:
    st.title("Failures")
    if asked := st.query_params.get("group"):
        links.link("All failures", "failures")
        group.show_group(asked)
        return
    if asked := st.query_params.get("set"):
        links.link("All failures", "failures")
        remedies.show_numbered(asked)
        return
    with reading() as ctx:
        last = last_pass(ctx)
    if last:
        listing.show_answer(last.counts, last.at)
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        view = choose_view(list(_VIEWS))
        running.show_button()
    running.show_progress()
    _VIEWS[view]()
