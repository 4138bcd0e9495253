"""Overview: what needs a person this week, the diagnosis, the success trend and the true rate."""

import streamlit as st

from core.audits.estimate import true_rate
from core.base.text import counted
from core.monitoring.agenda import AgendaItem, agenda
from core.monitoring.trend import success_trend
from core.runs.arrivals import newest_run
from pages.overview.trend import show_trend
from pages.widgets import links, text
from pages.widgets.diagnosis import load_diagnosis, show_diagnosis
from pages.widgets.session import reading
from pages.widgets.true_rate import show_true_rate


def show() -> None:
    st.title("Overview")
    with reading() as ctx:
        items = agenda(ctx)
        if newest_run(ctx) is None and not items:
            _welcome()
            return
    found = load_diagnosis()
    if items or not found.findings:
        _show_agenda(items)
    show_diagnosis(found)
    with reading() as ctx:
        st.subheader("Success", anchor=False)
        show_trend(success_trend(ctx))
        st.subheader("The true rate", anchor=False)
        show_true_rate(true_rate(ctx))


def _welcome() -> None:
    text.empty(
        "This project has no runs yet", "Bring in some of your agent's runs to start the first review."
    )
    with st.container(horizontal=True, horizontal_alignment="center"):
        links.link("Import a file", "import")
        links.link("Connect a live agent", "settings")


def _show_agenda(items: list[AgendaItem]) -> None:
    if not items:
        text.answer(
            "Nothing needs you this week", "No open audit, no candidates, and no sign of trouble.", "good"
        )
        return
    st.subheader(f"{counted(len(items), 'thing needs', 'things need')} you this week", anchor=False)
    with st.container(border=True, key="agenda"):
        for item in items:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                template = '<div class="vl-agenda-item vl-{}"><b>{}</b><span class="vl-note">{}</span></div>'
                text.html(template, item.urgency, item.headline, item.detail)
                links.link(item.action, item.page, **item.view)
