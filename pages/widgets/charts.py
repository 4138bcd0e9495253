"""Plotly, in the product's style. The colours read well on light and on dark."""

import html
from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

TEAL, INDIGO, AMBER, GREY = "#14968b", "#6d7ae0", "#d98a1f", "#8593a0"
GREEN, RED = "#2f9e5b", "#e0524c"


def label(text: str) -> str:
    """The text, escaped for a chart. Plotly renders tags in labels, and fills in `%{...}`."""
    return html.escape(text, quote=False).replace("%{", "%\u2060{")


def faded(colour: str, opacity: float = 0.15) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def add_band(
    figure: go.Figure,
    x: Sequence[object],
    values: Sequence[tuple[float | None, float | None, float | None]],
    name: str,
    colour: str = TEAL,
    hover: Sequence[str] | None = None,
) -> None:
    """Add a line inside its interval. Each of `values` is (value, low, high)."""
    middle, low, high = ([point[place] for point in values] for place in range(3))
    edge = {"x": x, "mode": "lines", "line_width": 0, "hoverinfo": "skip", "showlegend": False}
    figure.add_scatter(y=high, legendgroup=name, **edge)
    figure.add_scatter(y=low, legendgroup=name, fill="tonexty", fillcolor=faded(colour), **edge)
    figure.add_scatter(
        x=x,
        y=middle,
        name=label(name),
        legendgroup=name,
        mode="lines+markers" if len(x) <= 40 else "lines",
        line={"color": colour, "width": 2.5},
        hovertext=hover and [label(text) for text in hover],
        hoverinfo="text" if hover else "x+y+name",
    )


def show(figure: go.Figure, alt: str, *, height: int = 300, key: str | None = None) -> None:
    figure.update_layout(
        margin={"l": 8, "r": 8, "t": 28, "b": 8},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        height=height,
    )
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=alt, key=key)
