"""The past runs that guidance gives as cases."""

import streamlit as st

from core.base.figures import moment, number
from core.monitoring.effects.past_cases import CALLS_LOOKED_AT, PastCase, list_past_cases
from pages.widgets import links, text
from pages.widgets.review.evidence import run_link
from pages.widgets.session import project_unit, reading
from pages.widgets.striking import show_striking_form

_PAGE_SIZE = 15


def show_past_cases() -> None:
    with reading() as ctx:
        cases = list_past_cases(ctx)
    unit = project_unit()
    if not cases:
        text.empty(
            "No past case has been given lately",
            f"The agent can also be shown which tools similar {unit}s called, and how they ended. "
            "To turn that on, set “Past cases” above 0 in the draft.",
        )
        links.link("Open the draft", "versions", view="Draft")
        return
    text.note(
        f"{unit.title()}s whose tool sequence and outcome were given in the latest "
        f"{CALLS_LOOKED_AT:,} guidance calls."
    )
    listing, pages = st.container(), -(-len(cases) // _PAGE_SIZE)
    first = (st.pagination(pages, key="_cases page") - 1) * _PAGE_SIZE if pages > 1 else 0
    shown = cases[first : first + _PAGE_SIZE]
    with listing:
        header = [unit.title(), "When (UTC)", "Given", f"{unit.title()}s that then passed", "Confidence"]
        text.table(header, map(_row, shown), widths=["auto", "9rem", "5rem", "11rem", "7rem"])
    show_striking_form([case.run_id for case in shown], undo=any(case.struck for case in shown))


def _row(case: PastCase) -> list[object]:
    return [
        text.joined([run_link(case.task, case.run_id), text.badge(case.shown_id)], " "),
        moment(case.started_at),
        f"{case.given:,}",
        f"{case.passed:,} of {case.followers:,}" if case.followers else "None scored",
        text.badge("Struck off", "bad")
        if case.struck
        else number(case.confidence)
        if case.confidence
        else "Aged out",
    ]
