"""Calibration: whether a judge agrees with people well enough to be trusted, and the rule for that."""

from collections.abc import Sequence

import streamlit as st

from core.audits import calibration
from core.audits.calibration import Calibration
from core.audits.estimate import true_rate
from core.audits.symptoms import symptoms
from core.audits.trust import TrustSettings
from core.base.figures import UNKNOWN, interval, number, percent
from core.scoring.scales import Dimension, dimensions
from pages.calibration import agreement, verdict
from pages.calibration.disagreements import show_disagreements
from pages.calibration.verdict import judge_name
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import project_unit, reading
from pages.widgets.true_rate import show_true_rate
from pages.widgets.trust import trust_badge
from pages.widgets.views import choose_view

_ALL_TIME = "All time"


def show() -> None:
    st.title("Calibration")
    with reading() as ctx:
        judges, rule, known = calibration.judges_by_dimension(ctx), TrustSettings.load(ctx), dimensions(ctx)
    unit = project_unit()
    if not judges:
        text.empty(
            "Nothing to compare yet",
            f"Calibration compares a judge's scores with people's, {unit} by {unit}. "
            "It also estimates the true rate, which needs only an audit and no judge.",
        )
        _show_ways_to_start()
        return
    if not (chosen := _choose(judges, rule)):
        return
    name, judge, all_time = chosen
    if judge is None:
        _show_people_alone(known[name], all_time)
        return
    with reading() as ctx:
        found = calibration.calibration(ctx, judge, name, all_time=all_time)
    verdict.show_verdict(found.standing)
    if found.shown.since is None:
        text.note(
            f"The figures below use all labels. The verdict uses only those of the last {rule.days:,} days."
        )
    if found.shown.pairs:
        verdict.show_figures(found)
    view = choose_view(["Agreement", "Disagreements", "True rate", "All judges", "Trust rule"])
    if view == "Agreement":
        _show_agreement(found, known[name], rule)
    elif view == "Disagreements":
        show_disagreements(found.shown)
    elif view == "True rate":
        _show_rate(name, judge, all_time)
    elif view == "All judges":
        with reading() as ctx:
            _show_all_judges(calibration.calibrations(ctx, all_time=all_time), unit)
    else:
        _edit_rule(rule, unit)


def _choose(judges: dict[str, list[str]], rule: TrustSettings) -> tuple[str, str | None, bool] | None:
    """The dimension, its judge if it has any, and whether old labels count. None if the URL names neither."""
    judge = st.query_params.get("judge")
    fitting = [name for name, its in judges.items() if judge in its or (judge is None and its)]
    name = st.query_params.get("dimension") or [*fitting, *judges][0]
    if name not in judges or judge not in (None, *judges[name]):
        asked = name if judge is None else f"{name} from {judge}"
        text.empty("No such scores", f"This project has no scores on {asked} to compare.")
        links.link("See the judges", "calibration")
        return None
    first, second, third = st.columns([2, 3, 2], vertical_alignment="bottom")
    chosen = first.selectbox("Dimension", list(judges), list(judges).index(name))
    if chosen != name:
        _go(chosen, judge if judge in judges[chosen] else None)
    if judges[name]:
        place = 0 if judge is None else judges[name].index(judge)
        judge = second.selectbox("Judge", judges[name], place, verdict.judge_name)
        if judge != judges[name][place]:
            _go(name, judge)
    with third:
        period = choose_view([f"Last {rule.days} days", _ALL_TIME], "period")
    return name, judge, period == _ALL_TIME


def _go(dimension: str, judge: str | None) -> None:
    st.query_params["dimension"] = dimension
    if judge is None:
        st.query_params.pop("judge", None)
    else:
        st.query_params["judge"] = judge
    st.rerun()


def _show_rate(dimension: str, judge: str | None, all_time: bool) -> None:
    with reading() as ctx:
        rate = true_rate(ctx, dimension=dimension, judge=judge, all_time=all_time)
    show_true_rate(rate, ask_margin=True)


def _show_agreement(found: Calibration, dimension: Dimension, rule: TrustSettings) -> None:
    shown = found.shown
    with reading() as ctx:
        weeks, checks = calibration.weekly(ctx, shown), symptoms(ctx, shown)
        unlabelled = calibration.unlabelled(ctx, shown)
    if not shown.pairs:
        verdict.show_basis(shown, dimension, unlabelled=unlabelled)
        return
    left, right = st.columns(2, gap="large")
    with left:
        agreement.show_confusion(shown)
    with right:
        agreement.show_trend(weeks, rule.min_kappa, shown.unit)
    left, right = st.columns(2, gap="large")
    with left:
        agreement.show_checks(checks)
    with right:
        verdict.show_basis(shown, dimension, unlabelled=unlabelled)


def _show_people_alone(dimension: Dimension, all_time: bool) -> None:
    _show_rate(dimension.name, None, all_time)
    text.heading(f"No judge has scored {dimension.name}")
    text.note("Once a judge scores what people have labelled, this page shows how well the two agree.")
    with reading() as ctx:
        text.figures([verdict.alpha_figure(calibration.among_people(ctx, dimension.name, all_time=all_time))])
    text.note(verdict.describe_scale(dimension))
    _show_ways_to_start()


def _show_ways_to_start() -> None:
    with st.container(horizontal=True):
        links.link("Set up a judge", "judge")
        links.link("Import scores", "import")
        links.link("Draw an audit", "audit")


def _show_all_judges(found: Sequence[Calibration], unit: str) -> None:
    header = [
        "Dimension",
        "Judge",
        "Verdict",
        f"{unit.title()}s",
        "Kappa",
        "Same score",
        "Bias",
        "Among people",
    ]
    text.table(header, map(_row, found))


def _row(found: Calibration) -> list[object]:
    shown, measured = found.shown, found.shown.agreement
    kappa, exact = measured.kappa, measured.exact
    return [
        links.anchor(shown.dimension, "calibration", judge=shown.judge, dimension=shown.dimension),
        judge_name(shown.judge),
        trust_badge(found.standing.trust),
        f"{measured.n:,}{'' if shown.since else ' (all time)'}",
        f"{number(kappa.value)} ({interval(kappa, number)})" if kappa.interval else UNKNOWN,
        f"{percent(exact.value)} ({interval(exact)})" if exact.interval else UNKNOWN,
        number(measured.bias.value),
        number(found.people.alpha),
    ]


def _edit_rule(rule: TrustSettings, unit: str) -> None:
    alike = "Runs of the same task or conversation" if unit == "run" else "Conversations of the same task"
    text.paragraph(
        f"A judge is trusted on a dimension when people have labelled at least {rule.min_pairs:,} of its "
        f"{unit}s in the last {rule.days:,} days, at least {rule.min_outside_commonest:,} of those labels "
        f"differ from the most common one, its kappa is at least {rule.min_kappa:g}, and the lower bound of "
        f"kappa's confidence interval is at least {rule.min_lower_bound:g}. It is distrusted when the whole "
        f"interval is below {rule.min_kappa:g}. This rule applies to every judge in the project."
    )
    text.note(
        f"Kappa measures agreement beyond chance: 0 is chance, and 1 is perfect. {alike} count as one. "
        "Every audit gives a weak judge another chance to pass by luck, so the interval is made wider as "
        f"audits add up. A judge whose true kappa is between {rule.min_lower_bound:g} and "
        f"{rule.min_kappa:g} may still be trusted for some weeks, until more labels come in. "
        "Raise the minimum lower bound to make that rarer."
    )
    labels = {
        "days": "Days that a label counts",
        "min_pairs": f"Labelled {unit}s",
        "min_outside_commonest": "Labels unlike the most common",
        "min_kappa": "Minimum kappa",
        "min_lower_bound": "Minimum lower bound",
    }
    label_fields(labels)
    edit, changes = Edit("trust rule"), {}
    with st.container(border=True):
        columns = st.columns(len(labels), vertical_alignment="bottom")
        for column, (name, label) in zip(columns, labels.items(), strict=True):
            step = 0.05 if name in ("min_kappa", "min_lower_bound") else 1
            changes[name] = edit.ask(
                column.number_input, label, getattr(rule, name), step=step, format="%g" if step < 1 else None
            )
        if edit.submitted("Save the rule", "admin"):
            edit.decide(lambda ctx: TrustSettings.change(ctx, **changes), "Saved the rule.")
