"""History: every decision, with filters."""

import math
from typing import Any

import streamlit as st

from core.audits.blindness import blinded_history
from core.base import history
from core.base.figures import moment
from core.base.workspace import Context
from pages.widgets import links, text
from pages.widgets.filters import choose_filter, page_asked_for, type_filter
from pages.widgets.period import choose_period
from pages.widgets.session import reading

_PAGE_SIZE = 50
# Where each kind of subject is shown, and the parameter that names it there.
_SHOWN_ON = {
    "experience": ("experiences", "experience"),
    "prompt edit": ("experiences", "experience"),
    "failures": ("failures", "group"),
    "remedies": ("failures", "set"),
    "patch": ("patches", "patch"),
    "trial": ("trials", "trial"),
    "skill": ("skills", "skill"),
    "version": ("versions", "version"),
    "import": ("import", "number"),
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
        page, wanted = _page(wanted), blinded_history(ctx, wanted)
        if pages := math.ceil(history.count(ctx, wanted) / _PAGE_SIZE):
            _show_entries(ctx, wanted, min(page, pages), pages)
        else:
            text.empty("No decision matches", "Clear a filter to see more.")


def _show_entries(ctx: Context, wanted: history.HistoryFilter, page: int, pages: int) -> None:
    def sheet() -> bytes:
        with ctx.access.read() as later:
            return history.as_csv(later, wanted)

    table = st.container(key="history-entries")
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        if pages > 1:
            _choose_page(page, pages)
        st.download_button(
            "Download CSV", sheet, "history.csv", icon=":material/download:", on_click="ignore"
        )
    rows = history.entries(ctx, wanted, limit=_PAGE_SIZE, offset=(page - 1) * _PAGE_SIZE)
    with table:
        text.table(
            ["When (UTC)", "Who", "What", "Why"],
            (
                [
                    moment(row.at),
                    row.actor,
                    _linked(row.subject, row.subject_id, row.summary, row.detail),
                    row.reason,
                ]
                for row in rows
            ),
            widths=["9rem", "11rem", "50%"],
        )


def _choose_page(page: int, pages: int) -> None:
    # The URL decides. With the page in its key, the control starts afresh whenever that changes.
    key = f"_history page {page}"
    st.pagination(
        pages, default=page, key=key, on_change=lambda: st.query_params.update(page=st.session_state[key])
    )


def _filters(choices: history.HistoryChoices) -> history.HistoryFilter:
    offered = {"subject": choices.subjects, "action": choices.actions, "who": choices.actors}
    with st.container(horizontal=True):
        words = type_filter("Search", "q", "In summaries and reasons")
        subject, action, actor = (
            choose_filter(name.title(), name, options) for name, options in offered.items()
        )
        with st.container(width=235):
            since, until = choose_period("Dates", "dates")
    return history.HistoryFilter(subject, None, action, actor, since, until, words)


def _page(wanted: history.HistoryFilter) -> int:
    asked = page_asked_for("page", wanted) or ""
    return max(int(asked[:9]), 1) if asked.isdecimal() else 1


def _linked(subject: str, subject_id: str, summary: str, detail: dict[str, Any]) -> str:
    if subject not in _SHOWN_ON or not subject_id:
        return summary
    page, parameter = _SHOWN_ON[subject]
    step = detail.get("step") if subject == "run" else None
    return links.anchor(summary, page, **{parameter: subject_id}, step=step)
