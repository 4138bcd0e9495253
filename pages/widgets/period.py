"""A choice of days."""

from datetime import UTC, date, datetime, time, timedelta

import streamlit as st


def choose_period(
    label: str, key: str, default: tuple[date, date] | None = None
) -> tuple[datetime, datetime] | tuple[None, None]:
    """Ask for a period, and return it from the start of the first day to the end of the last, in UTC.

    It is kept in the URL under `key`.
    """
    days = st.date_input(label, [*(default or ())], key=key, bind="query-params", format="YYYY-MM-DD")
    starts = [datetime.combine(day, time(), UTC) for day in days]
    return (starts[0], starts[-1] + timedelta(days=1)) if starts else (None, None)
