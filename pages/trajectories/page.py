"""Trajectories: find runs, and read them."""

import streamlit as st

from core.base.errors import NotFoundError
from pages.trajectories.conversation import show_conversation
from pages.trajectories.run_list import show_list
from pages.trajectories.run_page import show_run
from pages.widgets import links, text


def show() -> None:
    try:
        if run_id := st.query_params.get("run"):
            show_run(run_id)
        elif conversation_id := st.query_params.get("conversation"):
            show_conversation(conversation_id)
        else:
            show_list()
    except NotFoundError as error:
        text.empty(str(error), "Check the link, and the project chosen in the menu.")
        links.link("All runs", "trajectories")
