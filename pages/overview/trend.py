"""The success trend: the latest week in words, then the chart."""

from datetime import datetime, timedelta

import plotly.graph_objects as go

from core.base.figures import interval, percent
from core.base.text import counted
from core.monitoring.trend import WINDOW, Trend
from core.stats.intervals import Estimate
from pages.widgets import charts, links, text
from pages.widgets.exclusions import shade
from pages.widgets.session import project_unit


def show_trend(trend: Trend | None) -> None:
    if trend is None:
        text.empty(
            "The success rate is unknown",
            f"No {project_unit()} has an outcome, a score from a person, or one from a trusted judge.",
        )
        links.link(f"Score some {project_unit()}s in an audit", "audit")
        return
    week, unit = trend.this_week, trend.series.unit
    before = f" The week before: {_in_words(trend.week_before, unit)}." if trend.week_before.n else ""
    text.html(
        "<b>{} passed in the week to {}</b> ({}, {}).{}",
        percent(week.value),
        f"{trend.until:%Y-%m-%d}",
        interval(week),
        counted(week.n, unit),
        before,
    )
    charts.show(_chart(trend), f"The pass rate on {trend.dimension.name} over time", height=260)
    scale = trend.dimension.scale
    passing = "" if scale.binary else f", where {scale.pass_rule} passes"
    each = "one day, in UTC" if trend.daily else f"the {WINDOW} {unit}s up to it"
    text.note(
        f"On {trend.dimension.name}{passing}, as scored by {trend.series}. "
        f"Each point is {each}; the band is its 95% confidence interval. "
        f"{trend.caveat} {trend.dimension.assumption}"
        + " Incidents and test traffic are included in this chart, but not in any verdict."
        * bool(trend.exclusions)
    )


def _in_words(rate: Estimate, unit: str) -> str:
    return f"{percent(rate.value)} ({interval(rate)}, {counted(rate.n, unit)})"


def _chart(trend: Trend) -> go.Figure:
    figure, points, unit = go.Figure(), trend.points, trend.series.unit
    places = [
        f"{unit.title()} {one.at}" if isinstance(one.at, int) else f"{one.at:%Y-%m-%d}" for one in points
    ]
    charts.add_band(
        figure,
        [point.at for point in points],
        [(point.rate.value, point.rate.low, point.rate.high) for point in points],
        "Pass rate",
        hover=[
            f"{place}: {_in_words(point.rate, unit)}" for place, point in zip(places, points, strict=True)
        ],
    )
    # One label a day, the newest, since several would be drawn over each other.
    labels = {release.since.date(): release.label for release in reversed(trend.releases) if trend.daily}
    for day, label in labels.items():
        figure.add_vline(day, line={"color": charts.GREY, "dash": "dot", "width": 1})
        figure.add_annotation(
            x=day, y=1, yref="paper", yanchor="bottom", text=charts.label(label), showarrow=False
        )
    if days := [point.at for point in points if isinstance(point.at, datetime)]:
        shade(figure, trend.exclusions, days[0], days[-1] + timedelta(days=1))
    figure.update_yaxes(range=[0, 1.03], tickformat=".0%")
    figure.update_xaxes(title=None if trend.daily else f"{unit.title()}s, in order")
    return figure.update_layout(showlegend=False)
