"""Suggested changes to the draft, smallest first: accept, try or dismiss each."""

from functools import partial

import streamlit as st

from core.monitoring import diagnosing
from core.monitoring.adjustments import deciding
from core.monitoring.adjustments.deciding import Open
from core.monitoring.adjustments.model import Adjustment, Advise
from core.trials.casesets import list_sets
from pages.versions.changes import show_changes
from pages.widgets import links, text
from pages.widgets.clicks import last_shown
from pages.widgets.diagnosis import show_figures
from pages.widgets.session import access, attempt, decide, locked, reading


def show_adjustments() -> None:
    found = diagnosing.diagnosis(access())
    with reading() as ctx:
        suggested = diagnosing.open_adjustments(ctx, found)
        case_sets = [*dict.fromkeys(one.name for one in list_sets(ctx))] if suggested else []
    _answer_late_click([one.adjustment.id for one in suggested])
    if not suggested:
        return
    text.heading("Suggested adjustments")
    text.note(
        f"The smallest changes come first: the prompt and guidance, then tool weights, then plan templates. "
        f"{found.basis}"
    )
    for one in suggested:
        with st.container(border=True):
            _show_evidence(one)
            _show_choices(one, case_sets)


def _answer_late_click(open_ids: list[str]) -> None:
    """Say why a click came too late. Its button has gone, since the adjustment closed after it was drawn."""
    for closed in {*last_shown("adjustments", open_ids)} - {*open_ids}:
        if any(st.session_state.get(f"{closed} {button}") for button in ("accept", "dismiss", "try")):
            attempt(partial(deciding.refuse_closed, adjustment_id=closed))


def _show_evidence(one: Open) -> None:
    adjustment = one.adjustment
    words, figures = st.columns([5, 4], gap="medium")
    with words:
        template = '<div class="vl-finding vl-info"><b>{} {}</b><span class="vl-note">{}</span></div>'
        text.html(template, adjustment.title, text.badge(adjustment.tier), adjustment.why)
        if isinstance(change := adjustment.change, Advise):
            scope = f"for the tenant {change.tenant}" if change.tenant else "shared by all tenants"
            text.paragraph(f"A new experience, {scope}: “{change.advice}”")
        else:
            show_changes(one.changes)
    with figures:
        show_figures(adjustment.figures)


def _show_choices(one: Open, case_sets: list[str]) -> None:
    adjustment, key = one.adjustment, one.adjustment.id
    advice = isinstance(adjustment.change, Advise)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if st.button(
            "Send to review" if advice else "Add to the draft", key=f"{key} accept", disabled=locked()
        ):
            done = "Sent to the Experiences page for review." if advice else "Added to the draft."
            decide(lambda ctx: deciding.accept(ctx, adjustment), done)
        with st.popover("Try it first", key=f"{key} trying", disabled=locked()):
            _offer_trial(adjustment, case_sets)
        if st.button("Dismiss", key=f"{key} dismiss", type="tertiary", disabled=locked()):
            decide(
                lambda ctx: deciding.dismiss(ctx, adjustment), "Dismissed. It will not be suggested again."
            )
        if one.trial is not None:
            links.link(f"See trial {one.trial}", "trials", trial=one.trial)


def _offer_trial(adjustment: Adjustment, case_sets: list[str]) -> None:
    if not case_sets:
        text.note("A trial needs a set of cases, and this project has none yet.")
        links.link("Make one", "trials")
        return
    cases = st.selectbox("Cases", case_sets, key=f"{adjustment.id} cases")
    if st.button("Open a trial", key=f"{adjustment.id} try", type="primary", disabled=locked()):
        decide(
            lambda ctx: deciding.try_out(ctx, adjustment, cases),
            "Opened a trial. Run it from the Trials page.",
        )
