"""What model calls cost, by day and stage, and the budget that caps them."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from itertools import cycle

import plotly.graph_objects as go
import streamlit as st

from core.base.figures import dollars, percent
from core.base.text import counted
from core.llm.budget import Budget, Spending, Spent, spending, spent_today
from pages.widgets import charts, text
from pages.widgets.editing import Edit
from pages.widgets.session import reading

_DAYS = 30
_COLOURS = [charts.TEAL, charts.INDIGO, charts.AMBER, charts.GREY, charts.GREEN, charts.RED]
_NEARLY_SPENT = 0.8


def show_spending() -> None:
    with reading() as ctx:
        today, rows = spent_today(ctx), spending(ctx, _DAYS)
    _show_today(today)
    if rows:
        _show_chart(rows)
        _show_totals(rows)
        text.note("Costs are computed from tokens, thinking included, at your prices or else at list prices.")
    else:
        text.empty(
            f"No model calls in the last {_DAYS} days", "Each call that Vetloop makes is counted here."
        )
    text.heading("Daily budget")
    edit, budget = Edit("budget"), today.budget
    with st.container(horizontal=True):
        calls = edit.ask(
            st.number_input,
            "Calls a day",
            budget.daily_calls,
            min_value=0,
            max_value=10**9,
            step=100,
            width=200,
        )
        usd = edit.ask(
            st.number_input, "Dollars a day", float(budget.daily_usd), min_value=0.0, step=1.0, width=200
        )
    if edit.submitted("Save", "admin", primary=False):
        edit.decide(lambda ctx: Budget.change(ctx, daily_calls=calls, daily_usd=usd), "Saved.")


def _show_today(today: Spent) -> None:
    budget = today.budget
    used = (
        f"Today Vetloop has made {today.calls:,} of {counted(budget.daily_calls, 'call')}, and spent an "
        f"estimated {dollars(today.usd)} of {dollars(budget.daily_usd)}."
    )
    if not (budget.daily_calls and budget.daily_usd):
        limit, model = ("$0", "model that has a price") if budget.daily_calls else ("0 calls", "model")
        text.answer(
            f"The daily budget is {limit}, so no {model} is called", f"{used} Raise it below.", "warn"
        )
        return
    text.answer(
        f"{percent(today.share)} of today's budget is spent",
        f"{used} Calls stop at either limit, and start again at midnight UTC.",
        "bad" if today.share == 1 else "warn" if today.share >= _NEARLY_SPENT else "info",
    )


def _show_chart(rows: list[Spending]) -> None:
    priced = any(row.usd for row in rows)
    by_stage: defaultdict[str, defaultdict[date, float]] = defaultdict(lambda: defaultdict(float))
    for row in rows:
        by_stage[row.stage][row.day] += row.usd if priced else row.calls
    today = datetime.now(UTC).date()
    days = [today - timedelta(ago) for ago in reversed(range(_DAYS))]
    figure = go.Figure()
    largest_first = sorted(by_stage.items(), key=lambda stage: -sum(stage[1].values()))
    for (stage, amounts), colour in zip(largest_first, cycle(_COLOURS)):
        figure.add_bar(
            x=days, y=[amounts[day] for day in days], name=charts.label(stage), marker_color=colour
        )
    figure.update_layout(barmode="stack", showlegend=True, legend_traceorder="normal", hovermode="x unified")
    figure.update_yaxes(tickprefix="$" if priced else "", hoverformat=",.4f" if priced else ",")
    title = f"{'Estimated spending' if priced else 'Calls'} by stage, last {_DAYS} days"
    text.heading(title)
    charts.show(figure, title, height=260)


def _show_totals(rows: list[Spending]) -> None:
    groups = defaultdict(list)
    for row in rows:
        groups[row.stage, row.model].append(row)
    text.table(
        ["Stage", "Model", "Calls", "Answered from the cache", "Tokens", "Estimated cost"],
        (
            [
                *names,
                f"{sum(row.calls for row in group):,}",
                f"{sum(row.cache_hits for row in group):,}",
                f"{sum(row.tokens for row in group):,}",
                dollars(sum(row.usd for row in group)),
            ]
            for names, group in sorted(groups.items())
        ),
    )
