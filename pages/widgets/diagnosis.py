"""The Overview's diagnosis: each finding with its figures and its next step."""

from collections.abc import Sequence

import streamlit as st

from core.base.figures import moment
from core.base.text import counted
from core.monitoring import diagnosing
from core.monitoring.diagnosis.model import Figure, Finding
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
    for finding in found.findings:
        _show_finding(finding)
    if not found.findings and found.scored < _ENOUGH_SCORED:
        headline = f"Too few scored {found.unit}s to say much"
        text.answer(headline, "Tools, cost and releases show no trouble.", "muted")
    elif not found.findings:
        checked = "No swings, fall, weak spot, rising cost, failing tool, flip-flop or plateau."
        text.answer("Nothing stands out from chance", checked, "good")
    with st.container(horizontal=True, vertical_alignment="center"):
        text.note(f"{found.basis} Checked at {moment(found.at)} UTC.")
        if adjustments:
            links.link(f"See {counted(len(adjustments), 'suggested adjustment')}", "versions", view="Draft")
        st.button("Check again", key="diagnose again", type="tertiary", icon=":material/refresh:")


def show_figures(figures: Sequence[Figure]) -> None:
    text.figures(text.Figure(figure.label, figure.shown, figure.detail) for figure in figures)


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
