"""Small pieces that the page's views share."""

from collections.abc import Mapping, Sequence

import streamlit as st
from markupsafe import Markup

from core.base.figures import UNKNOWN, interval
from core.policies.report import Show
from core.policies.versions import State
from core.stats.comparison import Direction
from core.stats.intervals import Estimate
from pages.widgets.text import Tone

VERDICT_TONES: Mapping[Direction, Tone] = {"better": "good", "worse": "bad", "unclear": "muted"}
STATE_TONES: Mapping[State, Tone] = {
    "live": "good",
    "rolling out": "warn",
    "replaced": "muted",
    "stopped": "muted",
    "rolled back": "bad",
    "imported": "info",
}
NO_TYPE = "No task type"
NO_VERSION = "(no version)"


def choose(label: str, parameter: str, options: Sequence[str], default: str) -> str:
    """Show a select box, and return its choice, which is kept in the URL.

    An unknown value is passed on, so that the engine can name it.
    """
    value = st.query_params.get(parameter) or default
    offered = [*options] if value in options else [value, *options]
    key = f"versions {parameter} {value}"

    def keep() -> None:
        st.query_params[parameter] = st.session_state[key]

    st.selectbox(label, offered, offered.index(value), key=key, on_change=keep)
    return value


def cell(value: object, detail: object = "") -> Markup:
    return Markup('<div class="vl-cell"><span>{}</span><small>{}</small></div>').format(value, detail)


def unknown(why: str = "") -> Markup:
    return Markup('<span class="vl-note" title="{}">{}</span>').format(why, UNKNOWN)


def spread(found: Estimate, show: Show, count: str) -> str:
    return f"{interval(found, show)} · {count}" if found.interval else count
