"""Incidents and test traffic: what is left out, marking more, and counting it again."""

from datetime import datetime
from typing import get_args

import streamlit as st

from core.base.figures import moment
from core.base.text import counted
from core.base.validation import validated
from core.runs import exclusions
from core.runs.exclusions import FILTERS, Exclusion, Kind, Marking
from pages.widgets import text
from pages.widgets.session import decide, locked, project_unit, reading

_PAGE_SIZE = 10
_EFFECT = "Their runs stay stored, but mining, comparisons, rollouts and alerts leave them out."


def show_exclusions() -> None:
    with reading() as ctx:
        active = exclusions.active(ctx)
    if active:
        text.answer(f"{counted(len(active), 'exclusion')} in force", _EFFECT)
        _list(active)
    else:
        text.answer(
            f"Every {project_unit()} counts", f"Mark an outage or your own tests below. {_EFFECT}", "muted"
        )
    _mark()


def _list(active: list[Exclusion]) -> None:
    table, pages = st.container(), -(-len(active) // _PAGE_SIZE)
    first = (st.pagination(pages, key="page", bind="query-params") - 1) * _PAGE_SIZE if pages > 1 else 0
    shown, unit = active[first : first + _PAGE_SIZE], project_unit()
    with reading() as ctx:
        rows = [
            [
                text.badge(one.marking.kind, "warn" if one.marking.kind == "incident" else "info"),
                one.marking.describe(unit=unit),
                str(exclusions.count_runs(ctx, one.marking)),
                one.reason,
                f"{one.marked_by}, {moment(one.marked_at)}",
            ]
            for one in shown
        ]
    with table:
        text.table(["Kind", "Leaves out", "So far", "Why", "Marked by"], rows)
    names = {one.id: one.marking.describe(unit=unit) for one in shown}
    with st.expander("Count one again"), st.form("lift", border=False):
        left, right = st.columns(2)
        chosen = left.selectbox("Exclusion", names, format_func=names.__getitem__)
        reason = right.text_input("Why it counts after all", placeholder="Kept in the history")
        if st.form_submit_button("Lift the exclusion", disabled=locked()):
            decide(lambda ctx: exclusions.lift(ctx, chosen, reason), "Its runs count again.")


def _mark() -> None:
    text.heading("Leave out runs")
    with st.form("exclude"):
        kinds, starts, ends = st.columns(3)
        kind = kinds.selectbox("They are", get_args(Kind), format_func=str.capitalize)
        period: dict[str, datetime | None] = {
            "since": starts.datetime_input("From (UTC)", None, format="YYYY-MM-DD"),
            "until": ends.datetime_input("Until (UTC)", None, format="YYYY-MM-DD"),
        }
        filters = {
            name: column.text_input(name.replace("_", " ").capitalize(), placeholder="Any").strip() or None
            for name, column in zip(FILTERS, st.columns(len(FILTERS)), strict=True)
        }
        reason = st.text_input("Reason", placeholder="Kept in the history")
        text.note("A run must match all that you fill in. With no end, later runs are left out too.")
        if st.form_submit_button("Leave them out", type="primary", disabled=locked()):
            decide(
                lambda ctx: exclusions.mark(
                    ctx, validated(Marking, {"kind": kind, **period, **filters}), reason
                ),
                "They are left out from now on.",
            )
