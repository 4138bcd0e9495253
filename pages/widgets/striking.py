"""The form that strikes runs off as past cases, or puts them back."""

from collections.abc import Sequence

import streamlit as st

from core.guidance.case_standing import put_back, strike_off
from pages.widgets.session import decide, locked


def show_striking_form(run_ids: Sequence[str], *, undo: bool) -> None:
    with st.form("_striking", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.multiselect("Runs", run_ids)
        reason = st.text_input("Why", placeholder="Kept in the history")
        striking = st.form_submit_button("Strike off", disabled=locked())
        undoing = undo and st.form_submit_button("Put back", disabled=locked())
    if striking:
        decide(lambda ctx: strike_off(ctx, chosen, reason), "Struck off. No version gives them as cases.")
    elif undoing:
        decide(lambda ctx: put_back(ctx, chosen, reason), "Put back.")
