"""Whether the project counts runs or whole conversations."""

import streamlit as st

from core.intake import conversations
from core.runs.units import MOST_QUIET_MINUTES
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.session import access, locked, reading

_CHOICES = {"run": "Runs: each turn by itself", "conversation": "Conversations: all the turns as one"}
_WHAT_CHANGES = [
    ("Counted", "Runs that share a conversation_id, once they have ended. A run without one counts alone."),
    ("As a whole", "They are listed, judged, drawn in audits, mined and compared."),
    (
        "Their scores",
        "A score that names the conversation counts. Without one, it takes the worst that the environment"
        " or a customer gave any of its turns.",
    ),
    (
        "After a change",
        "Nothing is lost. Labels and judges' scores of the other unit stay out of the figures, so the judge"
        " has to earn trust again.",
    ),
]


def show_conversations() -> None:
    with reading() as ctx:
        now = conversations.standing(ctx)
    headline, _, detail = str(now).partition(". ")
    text.answer(headline, detail)
    choosing, explaining = st.columns([2, 3], gap="large")
    with choosing:
        _choose(now)
        if now.going_on and st.button("End the open conversations now", disabled=locked()):
            conversations.join_ended(access(), at_once=True)
            st.rerun()
        links.link("See them in Trajectories", "trajectories")
    with explaining:
        text.table(["With conversations", "What happens"], _WHAT_CHANGES, widths=["10rem", "auto"])


def _choose(now: conversations.Standing) -> None:
    edit = Edit("counting")
    unit = edit.ask(st.radio, "Count", now.unit, options=[*_CHOICES], format_func=_CHOICES.__getitem__)
    minutes = edit.ask(
        st.number_input,
        "Minutes without a turn that end a conversation",
        now.quiet_minutes,
        min_value=1,
        max_value=MOST_QUIET_MINUTES,
        width=340,
    )
    if edit.submitted("Save", "admin"):
        edit.decide(lambda ctx: conversations.set_unit(ctx, unit, minutes), f"The project counts {unit}s.")
