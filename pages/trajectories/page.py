"""Trajectories: find runs, and read them."""

import streamlit as st

from core.base.errors import NotFoundError
from core.intake.folding import catch_up
from core.trajectories.conversation_review import review_conversation
from pages.trajectories.conversation import show_unjoined
from pages.trajectories.run_list import show_list
from pages.trajectories.run_page import show_run
from pages.widgets import links, text
from pages.widgets.session import access, reading


def show() -> None:
    catch_up(access(), run_id := st.query_params.get("run"))
    try:
        if run_id:
            show_run(run_id)
        elif conversation_id := st.query_params.get("conversation"):
            _show_conversation(conversation_id)
        else:
            show_list()
    except NotFoundError as error:
        text.empty(str(error), "Check the link, and the project chosen in the menu.")
        links.link("All runs", "trajectories")


def _show_conversation(conversation_id: str) -> None:
    with reading() as ctx:
        opened = review_conversation(ctx, conversation_id)
    if opened.joined:
        show_run(opened.joined)
    else:
        show_unjoined(opened)
