"""Where and when a judge differs from people: the confusion matrix, the trend, and the checks."""

from collections.abc import Sequence

import plotly.graph_objects as go
from markupsafe import Markup

from core.audits.calibration import Week
from core.audits.symptoms import Symptom
from core.audits.trust import Evidence
from core.base.figures import interval, number, percent
from core.base.text import counted
from core.stats.agreement import Agreement
from pages.widgets import charts, text

_CHECKS = {"length": "Favours long answers", "drift": "Has drifted", "mix": "Task mix changed"}
_FINDINGS = {
    True: text.badge("found", "bad"),
    False: text.badge("not found", "good"),
    None: text.badge("unknown"),
}


def show_confusion(found: Evidence) -> None:
    measured = found.agreement
    names = [("" if found.scale.whole else "near ") + found.scale.show(level) for level in measured.levels]
    most = max(map(max, measured.confusion))
    cell = Markup('<td class="vl-{}" style="--fill: {:.0%}">{:,}</td>')
    rows = [
        Markup('<tr><th scope="row">People: {}</th>{}</tr>').format(
            names[row],
            text.joined(
                cell.format("info" if row == column else "bad", 0.55 * (count / most) ** 0.5, count)
                for column, count in enumerate(counts)
            ),
        )
        for row, counts in enumerate(measured.confusion)
    ]
    head = text.joined(Markup('<th scope="col">Judge: {}</th>').format(name) for name in names)
    text.heading("Confusion matrix")
    table = (
        '<div class="vl-confusion"><table><thead><tr><th></th>{}</tr></thead><tbody>{}</tbody></table></div>'
    )
    text.html(table, head, text.joined(rows))
    counts = f"Each cell counts {found.unit}s{', without weights' * bool(found.audited)}."
    text.note(f"{counts} Above the diagonal, the judge gave the higher score. {_correlations(measured)}")


def _correlations(measured: Agreement) -> str:
    if measured.pearson is None:
        return "Correlations are unknown, since the judge or people always give the same score."
    three = {"Pearson": measured.pearson, "Spearman": measured.spearman, "Kendall": measured.kendall}
    return f"Correlations: {', '.join(f'{name} {number(value)}' for name, value in three.items())}."


def show_trend(weeks: Sequence[Week], bar: float, unit: str = "run") -> None:
    text.heading("Week by week")
    known = [(week, week.agreement.kappa) for week in weeks if week.agreement.kappa.value is not None]
    days = [week.monday for week in weeks]
    figure = go.Figure()
    figure.add_scatter(
        x=[week.monday for week, _ in known],
        y=[kappa.value for _, kappa in known],
        error_y={
            "array": [(kappa.high or 0) - (kappa.value or 0) for _, kappa in known],
            "arrayminus": [(kappa.value or 0) - (kappa.low or 0) for _, kappa in known],
            "color": charts.faded(charts.TEAL, 0.35),
            "thickness": 7,
            "width": 0,
        },
        name="Kappa, with its confidence interval",
        mode="lines+markers",
        line={"color": charts.TEAL, "width": 2.5},
        marker_size=9,
        hovertext=[_hover(week, unit) for week, _ in known],
        hoverinfo="text",
    )
    figure.add_scatter(
        x=days,
        y=[week.agreement.exact.value for week in weeks],
        name="Same score",
        mode="markers",
        marker={"color": charts.GREY, "symbol": "diamond-open", "size": 8},
        hovertext=[_hover(week, unit) for week in weeks],
        hoverinfo="text",
    )
    figure.add_hline(
        bar,
        line={"color": charts.AMBER, "dash": "dot", "width": 1.5},
        name="Threshold for kappa",
        showlegend=True,
    )
    lowest = min([0, *(kappa.low or 0 for _, kappa in known)])
    figure.update_yaxes(range=[lowest - 0.05, 1.05])
    figure.update_xaxes(tickformat="%b %d", tickvals=days[:: len(days) // 8 + 1])
    charts.show(figure, "The judge's agreement with people in each week of labelling", height=250)
    if len(weeks) == 1:
        text.note("All these labels are dated in one week. Each weekly audit adds a point.")


def _hover(week: Week, unit: str) -> str:
    kappa, exact = week.agreement.kappa, week.agreement.exact
    return (
        f"Week of {week.monday}, {counted(week.agreement.n, unit)}<br>"
        f"Kappa {number(kappa.value)} ({interval(kappa, number)})<br>"
        f"Same score {percent(exact.value)} ({interval(exact)})"
    )


def show_checks(found: Sequence[Symptom]) -> None:
    text.heading("Checks")
    rows = ([_CHECKS[one.kind], _FINDINGS[one.found], one.detail] for one in found)
    text.table(["Check", "Result", "Detail"], rows, widths=["25%", "6.5rem"])
