"""Incidents and test traffic: what is left out, marking more, and counting it again."""

from datetime import date
from typing import get_args

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.base.errors import InvalidError
from core.base.figures import moment
from core.base.text import counted
from core.base.validation import typed_moment, validated
from core.base.workspace import Context
from core.runs import exclusions
from core.runs.exclusions import FILTERS, Exclusion, Kind, Marking
from pages.widgets import text
from pages.widgets.session import decide, locked, project_unit, reading

_PAGE_SIZE = 10
_ONGOING = "It is still going on"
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
    listing, pages = st.container(), -(-len(active) // _PAGE_SIZE)
    first = (st.pagination(pages, key="page", bind="query-params") - 1) * _PAGE_SIZE if pages > 1 else 0
    with listing:
        for one in active[first : first + _PAGE_SIZE]:
            _show_one(one)


def _show_one(one: Exclusion) -> None:
    with reading() as ctx:
        covered = exclusions.count_runs(ctx, one.marking)
    badges = [text.badge(one.marking.kind, "warn" if one.marking.kind == "incident" else "info")]
    badges += [text.badge("Leaves out all future traffic", "bad")] * one.marking.covers_all_to_come
    with st.container(key=f"exclusion {one.id}", border=True, horizontal=True, vertical_alignment="center"):
        text.html(
            '<div>{}<b>Leaves out {}</b>: {} so far</div><div class="vl-note">{}</div>',
            text.joined(badges),
            one.marking.describe(unit=covered.unit),
            str(covered),
            f"{one.marked_by}, {moment(one.marked_at)} UTC: {one.reason}",
        )
        with st.popover("Lift", disabled=locked()), st.form(f"lift {one.id}", border=False, width=320):
            reason = st.text_input("Why it counts after all", placeholder="Kept in the history")
            if st.form_submit_button("Lift the exclusion", disabled=locked()):
                decide(lambda ctx: exclusions.lift(ctx, one.id, reason), "Its runs count again.")


def _mark() -> None:
    text.heading("Leave out runs")
    with st.form("exclude"):
        kinds, *places = st.columns(5)
        kind = kinds.selectbox("They are", get_args(Kind), format_func=str.capitalize)
        since, until = _ask_moment("From", *places[:2]), _ask_moment("Until", *places[2:])
        filters = {
            name: column.text_input(name.replace("_", " ").capitalize(), placeholder="Any").strip() or None
            for name, column in zip(FILTERS, st.columns(len(FILTERS)), strict=True)
        }
        reason = st.text_input("Reason", placeholder="Kept in the history")
        ongoing = st.checkbox(_ONGOING)
        text.note(
            "A run must match all that you fill in. A date without a time means the whole day. "
            "With no end date, matching runs that arrive later are left out too."
        )

        def mark(ctx: Context) -> None:
            period = {"since": typed_moment("From", *since), "until": typed_moment("Until", *until, end=True)}
            marking = validated(Marking, {"kind": kind, **period, **filters})
            if ongoing and marking.until:
                raise InvalidError(f"Clear the “Until” date, or untick “{_ONGOING}”.")
            if marking.covers_all_to_come and not ongoing:
                raise InvalidError(
                    "With no end date, all future runs are left out, so no version can be rolled back "
                    f"automatically. Give an “Until” date, or tick “{_ONGOING}”."
                )
            exclusions.mark(ctx, marking, reason)

        if st.form_submit_button("Leave them out", type="primary", disabled=locked()):
            decide(mark, "They are left out from now on.")


def _ask_moment(label: str, day: DeltaGenerator, clock: DeltaGenerator) -> tuple[date | None, str]:
    # Streamlit's own field for both drops a date that has no time.
    return (
        day.date_input(label, None, format="YYYY-MM-DD"),
        clock.text_input(f"{label} time (UTC)", placeholder="Optional, as 14:30"),
    )
