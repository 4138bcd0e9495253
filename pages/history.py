"""History: every decision, with filters."""

import streamlit as st

from core.base import history
from core.base.figures import moment
from core.base.sheets import to_csv
from pages.widgets import links, text
from pages.widgets.period import choose_period
from pages.widgets.session import reading

_PAGE_SIZE = 50
_MOST_DOWNLOADED = 100_000
# Where each kind of subject is shown, and the parameter that names it there.
_SHOWN_ON = {
    "experience": ("experiences", "experience"),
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
        rows = history.entries(ctx, wanted, limit=_MOST_DOWNLOADED)
    if not rows:
        text.empty("No decision matches", "Clear a filter to see more.")
        return
    pages = -(-len(rows) // _PAGE_SIZE)
    table = st.container()
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        first = (st.pagination(pages, key="page", bind="query-params") - 1) * _PAGE_SIZE if pages > 1 else 0
        columns = ["at", "actor", "subject", "subject_id", "action", "summary", "reason"]
        st.download_button(
            "Download CSV",
            lambda: to_csv(columns, ([getattr(row, name) for name in columns] for row in rows)),
            "history.csv",
            icon=":material/download:",
        )
    with table:
        text.table(
            ["When (UTC)", "Who", "What", "Why"],
            (
                [moment(row.at), row.actor, _linked(row.subject, row.subject_id, row.summary), row.reason]
                for row in rows[first : first + _PAGE_SIZE]
            ),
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
    if subject not in _SHOWN_ON:
        return summary
    page, parameter = _SHOWN_ON[subject]
    return links.anchor(summary, page, **{parameter: subject_id})
