"""A rollout's two charts: the interval that decides, and the windows that only illustrate."""

from collections.abc import Sequence

import plotly.graph_objects as go

from core.base.figures import moment
from core.base.text import counted
from core.policies import report
from core.policies.comparison import DEFAULT_WINDOW
from core.policies.rollouts.analysis import Analysis, Point
from core.policies.rollouts.store import Rollout
from core.runs.exclusions import Exclusion
from pages.widgets import charts, text
from pages.widgets.exclusions import shade

_HEIGHT = 280
# The first intervals are wider than the scale, and would flatten the rest.
_WIDEST_SHOWN = 0.4


def show_sequence(rollout: Rollout, analysis: Analysis) -> None:
    points, show, figure = analysis.sequence, report.shown_as(analysis.scale), go.Figure()
    hover = [
        f"{counted(point.runs, analysis.unit)}, {moment(point.at)}: "
        f"{report.span((point.low, point.high), show)}"
        for point in points
    ]
    name = f"{rollout.label} minus {rollout.against}"
    charts.add_band(figure, [point.runs for point in points], _bands(points), name, charts.TEAL, hover)
    figure.add_hline(0, line={"color": charts.GREY, "width": 1})
    limit = _WIDEST_SHOWN * (analysis.scale.high - analysis.scale.low)
    low = min(points[-1].low, max(-limit, min(point.low for point in points)), 0)
    high = max(points[-1].high, min(limit, max(point.high for point in points)), 0)
    figure.update_yaxes(range=[low * 1.1, high * 1.1], tickformat="+.0%" if analysis.scale.binary else "+")
    figure.update_xaxes(title=f"Scored {analysis.unit}s of both versions")
    charts.show(
        figure,
        f"The confidence interval of the difference in {analysis.dimension}, as {analysis.unit}s arrive",
        height=_HEIGHT,
    )
    if analysis.needs_audit:
        text.note(
            "These are the judge's scores. They can roll the version back, "
            "but it is promoted only after people have confirmed them in an audit."
        )
    else:
        text.note(
            "The verdict is based on this chart. The band is a 95% confidence interval for the difference, "
            "widened so that it stays valid when it is checked again and again."
        )


def show_windows(rollout: Rollout, analysis: Analysis, left_out: Sequence[Exclusion]) -> None:
    show, figure = report.shown_as(analysis.scale), go.Figure()
    sides = (
        (rollout.against, analysis.windows_a, charts.INDIGO),
        (rollout.label, analysis.windows_b, charts.TEAL),
    )
    for name, points, colour in sides:
        hover = [
            f"{name}: {show(point.value)} ({show(point.low)} to {show(point.high)}) "
            f"in {counted(point.runs, analysis.unit)}"
            for point in points
        ]
        charts.add_band(figure, [point.at for point in points], _bands(points), name, colour, hover)
    shade(figure, left_out, rollout.stages[0].at, analysis.at)
    for stage in rollout.stages[1:]:
        figure.add_vline(stage.at, line={"color": charts.GREY, "dash": "dot", "width": 1})
    margin = (analysis.scale.high - analysis.scale.low) * 0.03
    figure.update_yaxes(
        range=[analysis.scale.low - margin, analysis.scale.high + margin],
        tickformat=".0%" if analysis.scale.binary else "",
    )
    figure.update_xaxes(title="Time (UTC)")
    charts.show(figure, f"Moving average of {analysis.dimension} for both versions", height=_HEIGHT)
    text.note(
        f"Each point is the average of the last {DEFAULT_WINDOW} {analysis.unit}s. "
        "The lines often cross by chance, so the verdict does not use this chart."
    )


def _bands(points: Sequence[Point]) -> list[tuple[float, float, float]]:
    return [(point.value, point.low, point.high) for point in points]
