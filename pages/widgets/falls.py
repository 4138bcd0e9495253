"""The control that dismisses a fall, wherever the fall is shown."""

import streamlit as st

from core.policies.falls import store
from pages.widgets import text
from pages.widgets.clicks import last_shown
from pages.widgets.session import decide, locked


def offer_dismissal(fall_id: int) -> None:
    key = _key(fall_id)
    with (
        st.popover("Dismiss", type="tertiary", key=f"{key} open", disabled=locked()),
        st.form(f"{key} form", border=False),
    ):
        text.note(
            "This takes the fall off your list, and changes nothing for the agent. "
            "A further fall will still be shown."
        )
        st.text_input(
            "Why it needs no action", key=f"{key} reason", placeholder="Required. Kept in the history"
        )
        if st.form_submit_button("Dismiss this fall", key=key):
            _dismiss(fall_id)


def answer_late_dismissal(open_ids: list[int]) -> None:
    """Say why a dismissal came too late. Its form has gone, since the fall closed after it was drawn."""
    for fall_id in last_shown("open falls", open_ids):
        if fall_id not in open_ids and st.session_state.get(_key(fall_id)):
            _dismiss(fall_id)


def _dismiss(fall_id: int) -> None:
    reason = st.session_state.get(f"{_key(fall_id)} reason", "")
    decide(lambda ctx: store.dismiss(ctx, fall_id, reason), "Dismissed the fall.")


def _key(fall_id: int) -> str:
    return f"dismiss fall {fall_id}"
