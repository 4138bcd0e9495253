"""What surrounds every page: the menu, the project and the reviewer's name."""

from pathlib import Path
from urllib.parse import quote, unquote

import streamlit as st

from core.base.errors import VetloopError
from core.base.sections import About
from core.base.workspace import DEFAULT_PROJECT, local_user, open_workspace
from pages.widgets import links, session
from pages.widgets.text import answer, html

_ASSETS = Path(__file__).parents[1] / "assets"
_NAME_COOKIE = "vetloop_reviewer"
_YEAR_S = 365 * 24 * 3600


def show_dashboard() -> None:
    # Before the menu, which would otherwise fetch the current page's icon from Google for the browser's tab.
    st.set_page_config(page_icon=_ASSETS / "icon.svg", layout="wide")
    current = st.navigation(
        {title: [*map(links.page, names)] for title, names in links.MENU.items()}, expanded=True
    )
    st.set_page_config(f"{current.title} · Vetloop")
    st.logo(_ASSETS / "logo.svg", icon_image=_ASSETS / "icon.svg", size="large")
    styles = "".join(sheet.read_text("utf-8") for sheet in sorted(_ASSETS.glob("styles/*.css")))
    st.html(f"<style>{styles}</style>")
    try:
        with st.sidebar:
            _choose_project(current.url_path)
            _ask_name()
        _show_notice()
        session.show_announcements()
        current.run()
    except VetloopError as error:
        answer("This page cannot be shown", str(error), "bad")


def _show_notice() -> None:
    with session.reading() as ctx:
        notice = About.load(ctx).notice
    if notice:
        with st.sidebar:
            html('<div class="vl-notice vl-warn">{}</div>', notice)


def _choose_project(page: str) -> None:
    projects = open_workspace().projects()
    fallback = DEFAULT_PROJECT if DEFAULT_PROJECT in projects or not projects else projects[0]
    project = st.query_params.get("project") or st.session_state.get("_project", fallback)
    options = sorted({*projects, project})
    chosen = st.selectbox(
        "Project",
        options,
        options.index(project),
        key=f"_project_{project}",
        accept_new_options=True,
        help="One project for each agent. Type a name to start a new one.",
    )
    st.session_state["_project"] = chosen or project
    if st.session_state["_project"] != project:
        # What the URL and the widgets hold belongs to the project that is being left.
        for key in set(st.session_state) - {"_project", "_reviewer"}:
            del st.session_state[key]
        links.go(page or "overview")
    if st.query_params.get("project") != project:
        st.query_params["project"] = project


def _ask_name() -> None:
    remembered = unquote(st.context.cookies.get(_NAME_COOKIE, "")) or local_user()
    known = st.session_state.get("_reviewer", remembered)
    name = st.text_input(
        "Your name", known, key="_name", max_chars=100, help="Signs your scores and decisions."
    )
    st.session_state["_reviewer"] = name = name.strip() or known
    if name != remembered:
        # Only the browser can set a cookie once the page has loaded. Quoting leaves nothing that could run.
        cookie = f"{_NAME_COOKIE}={quote(name, safe='')}; max-age={_YEAR_S}; path=/; samesite=strict"
        st.html(f'<script>document.cookie = "{cookie}"</script>', unsafe_allow_javascript=True)
