"""Failures: what keeps going wrong, why, and what was learnt from it."""

import streamlit as st

from core.mining.groups import list_groups
from core.mining.learning import last_pass
from core.mining.library.pairs import open_pairs
from pages.failures import dropped, group, listing, pairs, running
from pages.widgets import links
from pages.widgets.session import reading
from pages.widgets.views import choose_view

_VIEWS = {
    "Groups": listing.show_groups,
    "To fix": listing.show_to_fix,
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
    with reading() as ctx:
        last, groups, unsettled = last_pass(ctx), list_groups(ctx), len(open_pairs(ctx))
    if last:
        listing.show_answer(groups, last.counts, last.at, unsettled)
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        view = choose_view(list(_VIEWS))
        running.show_button()
    running.show_progress()
    _VIEWS[view]()
