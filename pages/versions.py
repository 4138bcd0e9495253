"""Versions: compare them, check them against targets, release the draft, and roll back."""

import streamlit as st

from core.policies import versions
from pages.widgets.session import reading
from pages.widgets.versions.comparing import show_comparison
from pages.widgets.versions.drafting import show_draft
from pages.widgets.versions.releases import show_releases, show_version
from pages.widgets.versions.scorecards import show_performance
from pages.widgets.views import choose_view


def show() -> None:
    st.title("Versions")
    with reading() as ctx:
        listed = versions.listing(ctx)
    if label := st.query_params.get("version"):
        show_version(label, listed)
        return
    view = choose_view(["Compare", "Performance", "Releases", "Draft"])
    if view == "Draft":
        show_draft()
    elif view == "Releases":
        show_releases(listed)
    elif view == "Performance":
        show_performance(listed)
    else:
        show_comparison(listed)
