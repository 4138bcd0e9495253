"""Report: how the agent did in a period, what was changed, and what it cost."""

from contextlib import suppress
from datetime import date
from functools import partial

import streamlit as st

from core.base.errors import InvalidError
from core.reports.html import as_file, as_fragment
from core.reports.period import (
    DEFAULT_PERIOD,
    EARLIEST,
    LATEST,
    QUICK_PERIODS,
    Period,
    choose_period,
    read_day,
)
from core.reports.report import period_report
from core.reports.wording.whole import in_words
from pages.widgets import links, text
from pages.widgets.session import reading

_QUICK, _FIRST, _LAST = "_report_period", "_report_from", "_report_to"


def show() -> None:
    st.title("Report")
    name, first, last = (st.query_params.get(key) for key in ("period", "from", "to"))
    refusal = ""
    with reading() as ctx:
        try:
            period = choose_period(ctx, name, first, last)
        except InvalidError as error:
            period, refusal = choose_period(ctx), str(error)
    _offer_quick_periods(None if refusal or first else (name or "").strip() or DEFAULT_PERIOD)
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        _offer_dates(period, first, last)
    if refusal:
        text.answer("Choose another period", refusal, "warn")
        return
    with st.spinner("Making the report…"), reading() as ctx:
        report = period_report(ctx, period)
    document = in_words(report)
    controls.download_button(
        "Download",
        partial(as_file, document),
        report.file_name,
        "text/html",
        help="One HTML file that anyone can open, print or mail.",
        icon=":material/download:",
        on_click="ignore",
    )
    st.html(as_fragment(document, lambda link: links.url(link.page, **link.view)))


def _offer_quick_periods(chosen: str | None) -> None:
    def choose() -> None:
        # A click on the chosen one clears the control, and changes nothing.
        if name := st.session_state[_QUICK]:
            _keep_in_url({"period": name})

    st.session_state[_QUICK] = chosen
    st.pills(
        "Period",
        QUICK_PERIODS,
        format_func=QUICK_PERIODS.__getitem__,
        key=_QUICK,
        on_change=choose,
        label_visibility="collapsed",
    )


def _offer_dates(period: Period, first: str | None, last: str | None) -> None:
    def choose() -> None:
        _keep_in_url({"from": str(st.session_state[_FIRST]), "to": str(st.session_state[_LAST])})

    days = [("From", _FIRST, _typed(first, period.first_day)), ("To", _LAST, _typed(last, period.last_day))]
    for label, key, day in days:
        st.session_state[key] = day
        st.date_input(
            label,
            min_value=EARLIEST,
            max_value=LATEST,
            key=key,
            on_change=choose,
            format="YYYY-MM-DD",
            width=140,
        )


def _typed(day: str | None, otherwise: date) -> date:
    """The day in the URL. It stays in its box even if the period is refused, so that it can be put right."""
    with suppress(InvalidError):
        return read_day((day or "").strip())
    return otherwise


def _keep_in_url(period: dict[str, str]) -> None:
    others = {key: value for key, value in st.query_params.items() if key not in ("period", "from", "to")}
    st.query_params.from_dict(others | period)
