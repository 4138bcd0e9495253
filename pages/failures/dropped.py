"""Advice that never reached the queue, each with its reason."""

from collections import Counter
from functools import partial

import streamlit as st

from core.mining.findings import MinedAdvice, dropped_findings, propose_anyway
from core.mining.readouts import AdviceReadout
from core.mining.screening import REASONS
from pages.widgets import links, text
from pages.widgets.session import decide, locked, reading

_SHOWN = 50


def show_dropped() -> None:
    with reading() as ctx:
        dropped = dropped_findings(ctx, _SHOWN)
    if not dropped:
        text.empty(
            "Nothing was dropped", "Mined advice that is not worth your time is kept here, with the reason."
        )
        return
    counts = Counter(one.reason for one in dropped)
    text.figures(
        text.Figure(name, f"{counts[reason]:,}") for reason, name in REASONS.items() if counts[reason]
    )
    if len(dropped) == _SHOWN:
        text.note(f"These are the latest {_SHOWN}. Each cause's page lists all of its own.")
    for finding in dropped:
        _show_one(finding)


def _show_one(finding: MinedAdvice) -> None:
    with st.container(border=True):
        words, actions = st.columns([5, 1], vertical_alignment="center")
        with words:
            text.html(
                '<div class="vl-text">{}</div><div class="vl-note">When: {}</div>'
                '<div class="vl-why">{}{} {}</div>',
                AdviceReadout.of(finding).advice,
                finding.content["trigger_condition"],
                text.badge(REASONS[finding.reason], "warn"),
                finding.detail,
                links.anchor("See its cause", "failures", group=finding.group_key),
            )
        with actions:
            if finding.proposal_id:
                links.link("See that one", "experiences", experience=finding.proposal_id)
            elif st.button("Propose anyway", key=f"propose {finding.key}", disabled=locked()):
                decide(partial(propose_anyway, key=finding.key), "It is in the review queue.")
