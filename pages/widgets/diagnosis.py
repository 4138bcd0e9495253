"""The Overview's diagnosis: each finding with its figures and its next step."""

from collections.abc import Sequence

import streamlit as st

from core.base.figures import moment
from core.base.text import counted
from core.monitoring import diagnosing
from core.monitoring.diagnosis.model import Figure, Finding
from core.policies.falls.store import dismissed_falls
from pages.widgets import links, text
from pages.widgets.session import access, project_unit, reading

_ENOUGH_SCORED = 100


def load_diagnosis() -> diagnosing.Diagnosis:
    with st.spinner(f"Looking through recent {project_unit()}s"):
        return diagnosing.diagnosis(access(), fresh=bool(st.session_state.get("diagnose again")))


def show_diagnosis(found: diagnosing.Diagnosis) -> None:
    st.subheader("Diagnosis", anchor=False)
    with reading() as ctx:
        adjustments = diagnosing.open_adjustments(ctx, found)
        dismissed = dismissed_falls(ctx)
    for finding in found.findings:
        _show_finding(finding)
    for fall in dismissed:
        why = f"{fall.changed_by} dismissed this on {moment(fall.changed_at)} UTC: {fall.reason}"
        text.answer(f"Dismissed: {fall.headline}", why, "muted")
    if not found.findings and not dismissed:
        _show_no_finding(found)
    with st.container(horizontal=True, vertical_alignment="center"):
        text.note(f"{found.basis} Checked at {moment(found.at)} UTC.")
        if adjustments:
            links.link(f"See {counted(len(adjustments), 'suggested adjustment')}", "versions", view="Draft")
        st.button("Check again", key="diagnose again", type="tertiary", icon=":material/refresh:")


def show_figures(figures: Sequence[Figure]) -> None:
    text.figures(text.Figure(figure.label, figure.shown, figure.detail) for figure in figures)


def _show_no_finding(found: diagnosing.Diagnosis) -> None:
    if found.scored < _ENOUGH_SCORED:
        headline = f"Too few {found.unit}s are scored to say much"
        text.answer(headline, "So far, tools, cost and releases show no problem.", "muted")
    else:
        checked = (
            "Vetloop looked for falling or unstable scores, kinds of task that fail more often, rising cost, "
            "failing tools, releases that undo each other, and stalled progress."
        )
        text.answer("No problem was found", checked, "good")


def _show_finding(finding: Finding) -> None:
    with st.container(border=True):
        words, figures = st.columns([5, 4], gap="medium")
        with words:
            text.html(
                '<div class="vl-finding vl-{}"><b>{}</b><span class="vl-note">{}</span>'
                "<p><strong>Next:</strong> {} {}</p></div>",
                finding.tone,
                finding.headline,
                finding.detail,
                finding.next_step,
                links.anchor(finding.link.label, finding.link.page, **finding.link.view),
            )
        with figures:
            show_figures(finding.figures)
