"""The pages, and links between them. A view's state is its URL."""

import threading
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import NoReturn
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup
from streamlit.navigation.page import StreamlitPage

from pages.widgets.session import access
from pages.widgets.text import plain

_importing = threading.Lock()

# Each page is the folder of that name in `pages`, with its icon.
MENU = {
    "": {"overview": "home"},
    "Watch": {"trajectories": "account_tree", "report": "summarize"},
    "Check": {"audit": "fact_check", "calibration": "balance"},
    "Learn": {
        "failures": "troubleshoot",
        "experiences": "lightbulb",
        "skills": "checklist",
        "patches": "difference",
        "trials": "science",
    },
    "Release": {"versions": "compare_arrows", "history": "history"},
    "Set up": {"import": "upload", "rubrics": "rule", "judge": "gavel", "settings": "settings"},
}
_ICONS = {name: icon for section in MENU.values() for name, icon in section.items()}
_HOME = "overview"
_PROPOSALS = {
    "exp": ("experiences", "experience"),
    "pro": ("experiences", "experience"),
    "ski": ("skills", "skill"),
    "pat": ("patches", "patch"),
}


def page(name: str) -> StreamlitPage:
    icon = f":material/{_ICONS[name]}:"
    return st.Page(partial(show, name), title=name.title(), icon=icon, url_path=name, default=name == _HOME)


def show(name: str) -> None:
    _page_module(name).show()


def load_pages() -> None:
    for name in _ICONS:
        _page_module(name)


def _query(parameters: dict[str, object]) -> dict[str, str]:
    given = {"project": access().project} | parameters
    return {name: str(value) for name, value in given.items() if value is not None}


def url(name: str, **parameters: object) -> str:
    return f"./{'' if name == _HOME else name}?{urlencode(_query(parameters))}"


def anchor(text: str, name: str, **parameters: object) -> Markup:
    """A link inside HTML, such as a table's cell."""
    return Markup('<a class="vl-link" href="{}" target="_self">{}</a>').format(url(name, **parameters), text)


def to_proposal(text: str, proposal_id: str) -> Markup:
    """A link to a proposal, on the page of its kind. An id begins with its kind."""
    name, parameter = _PROPOSALS[proposal_id[:3]]
    return anchor(text, name, **{parameter: proposal_id})


def link(label: str, name: str, **parameters: object) -> None:
    """Show a link that keeps the session, and so opens faster than an anchor."""
    st.page_link(page(name), label=plain(label), query_params=_query(parameters))


def go(name: str, **parameters: object) -> NoReturn:
    st.switch_page(page(name), query_params=_query(parameters))


def go_to_proposal(proposal_id: str) -> NoReturn:
    name, parameter = _PROPOSALS[proposal_id[:3]]
    go(name, **{parameter: proposal_id})


def _page_module(name: str) -> ModuleType:
    """The page's code, imported on first use: it takes a second to load, so the server starts without it."""
    # Nobody draws meanwhile, since Plotly fails on a pandas that another thread is still importing.
    with _importing:
        _load_libraries()
    # `import` cannot name a module.
    return import_module(f"pages.{'upload' if name == 'import' else name}.page")


@cache
def _load_libraries() -> None:
    import_module("pandas")
    import_module("plotly.graph_objects").Figure().add_scatter().add_bar().to_json()
