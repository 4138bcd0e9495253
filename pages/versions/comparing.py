"""Two versions side by side: the verdict, the chart, and then the detail."""

from collections.abc import Sequence

import plotly.graph_objects as go
import streamlit as st

from core.audits.estimate import true_rate
from core.audits.source import SOURCES
from core.base.figures import interval
from core.base.text import counted
from core.policies import report
from core.policies.comparison import DEFAULT_WINDOW, Side, VersionComparison, compare
from core.policies.falls.store import open_falls
from core.policies.samples import CUSTOMER, RECENT_RUNS
from core.policies.versions import Listed, current_pair
from core.scoring.scales import dimensions, primary_dimension
from pages.versions import details
from pages.versions.parts import VERDICT_TONES, choose, spread
from pages.widgets import charts, links, text
from pages.widgets.session import reading
from pages.widgets.true_rate import show_true_rate

_BEST_SOURCE = "best available"
_LEAST_WINDOW = 10


def show_comparison(listed: Sequence[Listed]) -> None:
    labels = [entry.label for entry in listed]
    if len(labels) < 2:
        text.empty(
            "A comparison needs two versions",
            "Import each version's runs under a label of its own, or edit the draft and release it.",
        )
        with st.container(horizontal=True):
            links.link("Import runs", "import")
            links.link("Open the draft", "versions", view="Draft")
        return
    found = _compare_chosen(labels, current_pair(listed) or (labels[1], labels[0]))
    text.answer(report.headline(found), report.finding(found), _tone(found) or VERDICT_TONES["unclear"])
    if live := next((entry.label for entry in listed if entry.state == "live"), None):
        _point_to_rollback(found, live)
    if warning := report.warning(found):
        text.answer("This may affect the result", warning, "warn")
    if found.a.scored or found.b.scored:
        _figures(found)
        _chart(found)
        text.note(" ".join([report.method(found), *report.left_out(found)]))
    if found.a.sample.runs and found.b.sample.runs:
        details.show_details(found)
        if not found.metric.by_customers:
            _corrected(found)


def _point_to_rollback(found: VersionComparison, live: str) -> None:
    if live == found.b.label and found.result.verdict == "worse":
        links.link(f"See what {live} changed, or roll it back", "versions", version=live)
        return
    # Two versions that both carry an earlier fall look alike.
    with reading() as ctx:
        falls = open_falls(ctx)
    for fall in falls:
        links.link(f"Still open: {fall.headline}", "versions", version=live)


def _compare_chosen(labels: list[str], default: Sequence[str]) -> VersionComparison:
    first, swap, second, dimensions_at, sources_at = st.columns([3, 1, 3, 2, 2], vertical_alignment="bottom")
    with reading() as ctx:
        with first:
            a = choose("Baseline (A)", "a", labels, default[0])
        with second:
            b = choose("Compared with it (B)", "b", labels, default[1])
        swap.button("Swap", on_click=lambda: st.query_params.update(a=b, b=a), width="stretch")
        with dimensions_at:
            dimension = choose("Dimension", "dimension", [*dimensions(ctx)], primary_dimension(ctx).name)
        with sources_at:
            source = choose("Scores from", "source", [_BEST_SOURCE, *SOURCES, CUSTOMER], _BEST_SOURCE)
        # A shared link must keep its pair when a later release changes the default.
        if "a" not in st.query_params or "b" not in st.query_params:
            st.query_params.update(a=a, b=b)
        asked = None if source == _BEST_SOURCE else source
        # Ratings have a dimension of their own, which choosing customers should find.
        named = None if source == CUSTOMER and dimension == primary_dimension(ctx).name else dimension
        return compare(ctx, a, b, dimension=named, source=asked, latest=RECENT_RUNS)


def _tone(found: VersionComparison) -> text.Tone | None:
    """Green or red only for a verdict that rests on no assumed direction."""
    verdict = found.result.verdict
    return None if verdict == "unclear" or found.metric.assumption else VERDICT_TONES[verdict]


def _figures(found: VersionComparison) -> None:
    show, result = report.shown_as(found.metric.scale), found.result
    tiles = [
        text.Figure(
            f"{name}: {side.label}",
            show(side.mean.value),
            spread(side.mean, show, counted(side.mean.n, found.metric.unit)),
        )
        for name, side in (("A", found.a), ("B", found.b))
    ]
    on = f", on {counted(found.pairing.pairs, 'shared task')}" if found.pairing.matches else ""
    likely = report.confidence(result, show)
    text.figures(
        [
            *tiles,
            text.Figure(f"B minus A{on}", report.difference(result.difference, show), likely, _tone(found)),
        ]
    )


def _chart(found: VersionComparison) -> None:
    longest = max(len(found.a.scored), len(found.b.scored))
    if longest <= _LEAST_WINDOW:
        return
    place, figure, unit = st.container(), go.Figure(), found.metric.unit
    usual = DEFAULT_WINDOW if longest > DEFAULT_WINDOW else max(longest // 2, _LEAST_WINDOW)
    window = st.number_input(
        f"Window ({unit}s in each point)",
        _LEAST_WINDOW,
        1000,
        usual,
        10,
        key="window",
        bind="query-params",
        width=240,
    )
    for side in (found.a, found.b):
        if 0 < len(side.scored) < window:
            few = counted(len(side.scored), f"scored {unit}")
            text.note(f"{side.label} has only {few}, so it is drawn as one point.")
    for name, side, colour in (("A", found.a, charts.INDIGO), ("B", found.b, charts.TEAL)):
        _add_windows(figure, found, side, window, f"{name}: {side.label}", colour)
    scale = found.metric.scale
    margin = (scale.high - scale.low) * 0.03
    figure.update_yaxes(
        range=[scale.low - margin, scale.high + margin], tickformat=".0%" if scale.binary else ""
    )
    figure.update_xaxes(title=f"Scored {unit}s, in order")
    with place:
        charts.show(figure, f"Moving average of {found.metric.dimension} for both versions")
        text.note(
            f"Each point is the average of the last {counted(window, unit)}. "
            "The band is its 95% confidence interval."
        )


def _add_windows(
    figure: go.Figure, found: VersionComparison, side: Side, window: int, name: str, colour: str
) -> None:
    show, points = report.shown_as(found.metric.scale), found.windows(side, window)
    hover = [
        f"{name}: {show(point.mean.value)} ({interval(point.mean, show)}) "
        f"in {counted(point.mean.n, found.metric.unit)}"
        for point in points
    ]
    bands = [(point.mean.value, point.mean.low, point.mean.high) for point in points]
    charts.add_band(figure, [point.last + 1 for point in points], bands, name, colour, hover)


def _corrected(found: VersionComparison) -> None:
    text.heading("Corrected by audits")
    # Beside many runs this takes longer than the rest of the page, so it waits to be asked for.
    many = found.a.sample.capped or found.b.sample.capped
    if many and not st.toggle("Calculate it for both versions", key="corrected", bind="query-params"):
        return
    with reading() as ctx:
        rates = [
            true_rate(ctx, dimension=found.metric.dimension, version=s.label) for s in (found.a, found.b)
        ]
    if not any(rate.known for rate in rates):
        text.note(f"No audit has scored {found.metric.dimension} for either version yet.")
        links.link("Draw an audit", "audit")
        return
    for column, name, rate in zip(st.columns(2, gap="large"), "AB", rates, strict=True):
        with column:
            text.note(f"{name}: {rate.version}")
            show_true_rate(rate)
