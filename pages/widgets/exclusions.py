"""Incidents and test traffic on a chart over time."""

from collections.abc import Iterable
from datetime import datetime

import plotly.graph_objects as go

from core.runs.exclusions import Exclusion
from pages.widgets import charts


def shade(figure: go.Figure, exclusions: Iterable[Exclusion], start: datetime, end: datetime) -> None:
    """Shade the exclusions whose period meets the chart's. One that takes only some of the runs is paler."""
    for marking in (one.marking for one in exclusions):
        since, until = max(marking.since or start, start), min(marking.until or end, end)
        if (marking.since or marking.until) and since < until:
            figure.add_vrect(
                since,
                until,
                fillcolor=charts.faded(charts.AMBER, 0.1 if marking.filters else 0.2),
                line_width=0,
                layer="below",
                label={"text": marking.kind, "textposition": "bottom center", "font_size": 11},
            )
