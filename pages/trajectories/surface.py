"""HTML whose links open without a page load. One element in place of hundreds keeps long runs quick."""

from functools import cache
from pathlib import Path

import streamlit as st
from markupsafe import Markup, escape

from pages.widgets import links


@cache
def _script() -> str:
    return Path(__file__).with_suffix(".js").read_text("utf-8")


def surface(html: Markup, key: str, *, step: str | None = None) -> None:
    """Show HTML whose links open without a page load.

    `step` is the selected row of a step tree. Choosing another puts it in the URL.
    """

    def choose_step() -> None:
        if chosen := st.session_state[key].get("step"):
            st.query_params["step"] = chosen

    mount = st.components.v2.component(
        "trajectory", html='<div class="tj"></div>', js=_script(), isolate_styles=False
    )
    mount(key=key, data={"html": str(escape(html)), "step": step}, on_step_change=choose_step)


def url(**parameters: object) -> str:
    return links.url("trajectories", **parameters)


def anchor(label: object, style: str = "vl-link", /, **parameters: object) -> Markup:
    return Markup('<a class="{}" href="{}">{}</a>').format(style, url(**parameters), label)
