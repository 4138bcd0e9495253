"""What surrounds every page: sign-in, the menu, the project and the reviewer's name."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from core.base.errors import ForbiddenError, StorageError, VetloopError
from core.base.sections import About
from core.base.workspace import DEFAULT_PROJECT, local_user, open_workspace
from core.team.people import projects_of
from pages.widgets import clicks, editing, links, refusals, session, visitor
from pages.widgets.text import answer, badge, empty, html

_ASSETS = Path(__file__).parents[1] / "assets"
_NAME_COOKIE = "vetloop_reviewer"
_YEAR_S = 365 * 24 * 3600
_RETRY_EVERY_S = 3


def show_dashboard() -> None:
    # Before the menu, which would otherwise fetch the current page's icon from Google for the browser's tab.
    st.set_page_config(page_icon=_ASSETS / "icon.svg", layout="wide")
    try:
        person = visitor.signed_in()
        projects = projects_of(open_workspace(), person) if person else open_workspace().projects()
    except StorageError as error:
        _frame(menu=False)
        _wait_for_database(error)
        return
    except VetloopError as error:
        _frame(menu=False)
        visitor.show_entrance("Vetloop", str(error))
        return
    current = _frame(menu=bool(projects or not person))
    if person and not projects:
        detail = f"You are signed in as {person}. Ask an admin to add you, under Settings → People."
        visitor.show_entrance("You have no project yet", detail)
        return
    try:
        with st.sidebar:
            _choose_project(current.url_path, projects, may_start=not person)
            _show_person(person) if person else _ask_name()
            clicks.drop_repeated_clicks()
        _show_notice()
        session.show_announcements()
        refusals.forget_labels()
        current.run()
    except ForbiddenError as error:
        show_refusal(error)
    except VetloopError as error:
        answer("This page cannot be shown", str(error), "bad")
    clicks.page_drawn()


def show_refusal(error: Exception) -> bool:
    """Show an engine error as a refusal, and return whether it was one.

    It also serves callbacks, fragments and dialogs, which run outside the shell. False leaves the traceback.
    """
    if isinstance(error, VetloopError):
        answer("That is not possible", refusals.refusal(error), "bad")
    return isinstance(error, VetloopError)


def _wait_for_database(error: StorageError) -> None:
    with st.container(key="entrance"):
        empty("Waiting for the database", f"{error} This page comes back by itself.")
        st.fragment(_come_back, run_every=_RETRY_EVERY_S)()


def _come_back() -> None:
    with suppress(StorageError):
        open_workspace().projects()
        st.rerun()


def _frame(*, menu: bool) -> StreamlitPage:
    """Set up the menu, title, logo and styles, and return the current page.

    A hidden menu still knows every page, so that a deep link stays in the address bar.
    """
    pages = {title: [*map(links.page, names)] for title, names in links.MENU.items()}
    current = st.navigation(pages, position="sidebar" if menu else "hidden", expanded=True)
    st.set_page_config(f"{current.title} · Vetloop")
    st.logo(_ASSETS / "logo.svg", icon_image=_ASSETS / "icon.svg", size="large")
    styles = "".join(sheet.read_text("utf-8") for sheet in sorted(_ASSETS.glob("styles/*.css")))
    st.html(f"<style>{styles}</style>")
    return current


def _show_person(person: str) -> None:
    role = session.access().rights().role
    html('<div class="vl-visitor">{}{}</div>', person, badge(role or "no role here"))
    visitor.offer_sign_out()


def _show_notice() -> None:
    with session.reading() as ctx:
        notice = About.load(ctx).notice
    if notice:
        with st.sidebar:
            html('<div class="vl-notice vl-warn">{}</div>', notice)


def _choose_project(page: str, projects: list[str], *, may_start: bool) -> None:
    fallback = DEFAULT_PROJECT if DEFAULT_PROJECT in projects or not projects else projects[0]
    project = st.query_params.get("project") or st.session_state.get("_project", fallback)
    # The browser's Back button changes the project through the URL alone.
    _enter(project)
    options = sorted({*projects, project})
    chosen = st.selectbox(
        "Project",
        options,
        options.index(project),
        key=f"_project_{project}",
        accept_new_options=may_start,
        help="One project for each agent." + " Type a name to start a new one." * may_start,
    )
    if (chosen := (chosen or "").strip() or project) != project:
        _enter(chosen)
        links.go(page or "overview")
    if st.query_params.get("project") != project:
        st.query_params["project"] = project


def _enter(project: str) -> None:
    """Forget what the widgets hold of another project. Unsaved edits stay, since each names its project."""
    if st.session_state.get("_project", project) != project:
        for key in set(st.session_state) - {"_project", "_reviewer"}:
            if not str(key).startswith(editing.KEY_PREFIX):
                del st.session_state[key]
    st.session_state["_project"] = project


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
