"""History: every decision, with filters."""

import math

import streamlit as st

from core.base import history
from core.base.figures import moment
from core.base.workspace import Context
from pages.widgets import links, text
from pages.widgets.period import choose_period
from pages.widgets.session import reading

_PAGE_SIZE = 50
# Where each kind of subject is shown, and the parameter that names it there.
_SHOWN_ON = {
    "experience": ("experiences", "experience"),
    "prompt edit": ("experiences", "experience"),
    "failures": ("failures", "group"),
    "remedies": ("failures", "set"),
    "skill": ("skills", "skill"),
    "version": ("versions", "version"),
    "audit": ("audit", "audit"),
    "rubric": ("rubrics", "rubric"),
    "run": ("trajectories", "run"),
}


def show() -> None:
    st.title("History")
    with reading() as ctx:
        choices = history.choices(ctx)
        if not choices.actors:
            text.empty(
                "No decisions yet", "Every import, approval, release and change of settings will show here."
            )
            links.link("Import runs", "import")
            return
        wanted = _filters(choices)
        if found := history.count(ctx, wanted):
            _show_entries(ctx, wanted, pages=math.ceil(found / _PAGE_SIZE))
        else:
            text.empty("No decision matches", "Clear a filter to see more.")


def _show_entries(ctx: Context, wanted: history.HistoryFilter, pages: int) -> None:
    def sheet() -> bytes:
        with ctx.access.read() as later:
            return history.as_csv(later, wanted)

    table = st.container()
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        page = st.pagination(pages, key="page", bind="query-params") if pages > 1 else 1
        st.download_button("Download CSV", sheet, "history.csv", icon=":material/download:")
    rows = history.entries(ctx, wanted, limit=_PAGE_SIZE, offset=(page - 1) * _PAGE_SIZE)
    with table:
        text.table(
            ["When (UTC)", "Who", "What", "Why"],
            (
                [moment(row.at), row.actor, _linked(row.subject, row.subject_id, row.summary), row.reason]
                for row in rows
            ),
            widths=["9rem", "11rem", "50%"],
        )


def _filters(choices: history.HistoryChoices) -> history.HistoryFilter:
    search, *selects, dates = st.columns([3, 2, 2, 2, 3])
    words = search.text_input("Search", key="q", bind="query-params", placeholder="In summaries and reasons")
    offered = {"subject": choices.subjects, "action": choices.actions, "who": choices.actors}
    subject, action, actor = (
        column.selectbox(key.title(), options, None, key=key, bind="query-params", placeholder="Any")
        for column, (key, options) in zip(selects, offered.items(), strict=True)
    )
    with dates:
        since, until = choose_period("Dates", "dates")
    return history.HistoryFilter(subject, None, action, actor, since, until, words)


def _linked(subject: str, subject_id: str, summary: str) -> str:
    if subject not in _SHOWN_ON or not subject_id:
        return summary
    page, parameter = _SHOWN_ON[subject]
    return links.anchor(summary, page, **{parameter: subject_id})
