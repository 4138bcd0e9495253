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
from pages.widgets.session import decide, locked, project_unit, reading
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
            f"Calibration compares a judge's scores with people's, {unit} by {unit}.",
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
        text.note(f"The figures below are of all time. The verdict rests on the last {rule.days:,} days.")
    if found.shown.pairs:
        verdict.show_figures(found)
    view = choose_view(["Agreement", "Disagreements", "True rate", "All judges", "Trust rule"])
    if view == "Agreement":
        _show_agreement(found, known[name], rule)
    elif view == "Disagreements":
        show_disagreements(found.shown)
    elif view == "True rate":
        with reading() as ctx:
            show_true_rate(true_rate(ctx, dimension=name, judge=judge))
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
    text.answer(
        f"No judge has scored {dimension.name}", "People have, so a judge can be checked at once.", "muted"
    )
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
        f"{measured.n:,}{'' if shown.since else ' of all time'}",
        f"{number(kappa.value)} ({interval(kappa, number)})" if kappa.interval else UNKNOWN,
        f"{percent(exact.value)} ({interval(exact)})" if exact.interval else UNKNOWN,
        number(measured.bias.value),
        number(found.people.alpha),
    ]


def _edit_rule(rule: TrustSettings, unit: str) -> None:
    alike = "Runs of one task or conversation" if unit == "run" else "Conversations of one task"
    text.paragraph(
        f"A judge is trusted on a dimension once the last {rule.days:,} days hold labels of "
        f"{rule.min_pairs:,} {unit}s, {rule.min_outside_commonest:,} of them outside people's commonest "
        f"score, and its kappa is {rule.min_kappa:g} or more, with a range that stays above "
        f"{rule.min_lower_bound:g}. It is distrusted when the whole range is under {rule.min_kappa:g}. "
        "The rule holds for every judge of this project."
    )
    text.note(
        f"{alike} count as one. Each audit is a new chance for luck, so the range "
        f"must clear {rule.min_lower_bound:g} by more each time. A judge whose true kappa lies between "
        f"{rule.min_lower_bound:g} and {rule.min_kappa:g} can still be trusted for some weeks, until more "
        "labels take that back. Raise the lower bound to make that rarer."
    )
    with st.form("trust rule"):
        days, pairs, variety, kappa, bound = st.columns(5, vertical_alignment="bottom")
        changes = {
            "days": days.number_input("Days that a label counts", value=rule.days),
            "min_pairs": pairs.number_input(f"Labelled {unit}s", value=rule.min_pairs),
            "min_outside_commonest": variety.number_input(
                "Outside the commonest", value=rule.min_outside_commonest
            ),
            "min_kappa": kappa.number_input("Kappa", 0.0, 1.0, rule.min_kappa, 0.05),
            "min_lower_bound": bound.number_input("Its lower bound", 0.0, 1.0, rule.min_lower_bound, 0.05),
        }
        if st.form_submit_button("Save the rule", type="primary", disabled=locked("admin")):
            decide(lambda ctx: TrustSettings.change(ctx, **changes), "Saved the rule.")
