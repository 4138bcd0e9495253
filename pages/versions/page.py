"""Versions: compare them, check them against targets, release or roll out the draft, and roll back."""

import streamlit as st

from core.policies import versions
from core.policies.decisions import serving_stamp
from pages.versions.comparing import show_comparison
from pages.versions.drafting import show_draft
from pages.versions.excluding import show_exclusions
from pages.versions.releases import show_releases, show_version
from pages.versions.rollout import show_rollouts
from pages.versions.scorecards import show_performance
from pages.widgets.session import reading
from pages.widgets.views import choose_view


def show() -> None:
    st.title("Versions")
    with reading() as ctx:
        listed, stamp = versions.listing(ctx), serving_stamp(ctx)
    if label := st.query_params.get("version"):
        show_version(label, listed, stamp)
        return
    rolling_out = any(entry.state == "rolling out" for entry in listed)
    # The view goes into the URL, so that the page stays on it when the rollout ends.
    if rolling_out and not {"view", "a", "b"} & set(st.query_params):
        st.query_params["view"] = "Rollout"
    view = choose_view(["Compare", "Rollout", "Performance", "Releases", "Draft", "Exclusions"])
    if view != "Rollout":
        st.query_params.pop("rollout", None)
    if view == "Draft":
        show_draft()
    elif view == "Rollout":
        show_rollouts()
    elif view == "Exclusions":
        show_exclusions()
    elif view == "Releases":
        show_releases(listed)
    elif view == "Performance":
        show_performance(listed)
    else:
        show_comparison(listed)
