"""The form that strikes runs off as past cases, or puts them back."""

from collections.abc import Sequence

import streamlit as st

from core.guidance.case_standing import put_back, strike_off
from core.runs.bodies import shown_ids
from core.runs.units import unit_name
from pages.widgets.session import decide, locked, reading


def show_striking_form(run_ids: Sequence[str], *, undo: bool) -> None:
    with reading() as ctx:
        unit, shown = unit_name(ctx), shown_ids(ctx, run_ids)
    with st.form("_striking", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.multiselect(f"{unit.title()}s", run_ids, format_func=shown.__getitem__, key="_struck")
        reason = st.text_input("Why", placeholder="Kept in the history")
        striking = st.form_submit_button("Strike off", disabled=locked())
        undoing = undo and st.form_submit_button("Put back", disabled=locked())
    if striking:
        decide(lambda ctx: strike_off(ctx, chosen, reason), "Struck off. No version gives them as cases.")
    elif undoing:
        decide(lambda ctx: put_back(ctx, chosen, reason), "Put back.")
