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
from pages.widgets.falls import answer_late_dismissal, offer_dismissal
from pages.widgets.session import reading
from pages.widgets.true_rate import show_true_rate


def show() -> None:
    st.title("Overview")
    with reading() as ctx:
        is_new = newest_run(ctx) is None and not agenda(ctx)
    if is_new:
        _welcome()
        return
    # The diagnosis comes first, since it may find a fall for the agenda.
    found = load_diagnosis()
    with reading() as ctx:
        items = agenda(ctx)
    answer_late_dismissal([item.fall for item in items if item.fall])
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
        text.answer("Nothing needs you this week", "No audit is open, and nothing waits for review.", "good")
        return
    st.subheader(f"{counted(len(items), 'thing needs', 'things need')} you this week", anchor=False)
    with st.container(border=True, key="agenda"):
        for item in items:
            with st.container(horizontal=True, vertical_alignment="center"):
                template = '<div class="vl-agenda-item vl-{}"><b>{}</b><span class="vl-note">{}</span></div>'
                text.html(template, item.urgency, item.headline, item.detail)
                if item.fall:
                    offer_dismissal(item.fall)
                links.link(item.action, item.page, **item.view)
