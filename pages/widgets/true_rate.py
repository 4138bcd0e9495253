"""The true rate: the judge alone, people alone, and both together."""

from collections.abc import Callable

import streamlit as st
from markupsafe import Markup

from core.audits.eligibility import list_left_out
from core.audits.estimate import DEFAULT_MARGIN, Measure, TrueRate
from core.audits.margins import labels_advice, read_margin
from core.base.errors import InvalidError
from core.base.figures import UNKNOWN, interval, number, percent
from core.base.text import counted
from core.stats.intervals import Estimate
from pages.widgets import text

Show = Callable[[float | None], str]


def show_true_rate(rate: TrueRate, *, ask_margin: bool = False) -> None:
    """Show the true rate, in words and as intervals. Only one on a page may ask for a margin of error."""
    with st.container(gap="small"):
        text.answer(*_in_words(rate), "info" if rate.known else "muted")
        if rate.about_skips:
            text.answer("", rate.about_skips, "warn")
        if rate.known or rate.mean.judge_only.n:
            measures = [] if rate.scale.binary else [_ranges(f"Mean score, {rate.scale}", rate.mean, number)]
            passing = "that pass" if rate.scale.binary else f"scored {rate.scale.pass_rule}"
            measures.append(_ranges(f"{rate.unit.title()}s {passing}", rate.passing, percent))
            text.html('<div class="vl-rates">{}</div>', text.joined(measures))
        advice = "" if ask_margin else labels_advice(rate, DEFAULT_MARGIN)
        intervals = "The ranges are 95% confidence intervals." * rate.known
        text.note(" ".join(filter(None, [intervals, advice, _left_out(rate)])))
        if ask_margin and rate.coverage.runs:
            _ask_margin(rate)


def _ask_margin(rate: TrueRate) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(
            "Target margin of error (± points)",
            f"{DEFAULT_MARGIN * 100:g}",
            key="margin",
            bind="query-params",
            width=240,
            help="Half the width of the confidence interval. With a margin of 2.5 points, "
            "a rate of 80% is known to lie between about 77.5% and 82.5%.",
        )
        try:
            text.paragraph(labels_advice(rate, read_margin(typed, in_points=True)))
        except InvalidError as error:
            text.answer("", str(error), "bad")


def _in_words(rate: TrueRate) -> tuple[str, str]:
    if not rate.known:
        return f"The true rate on {rate.dimension} is unknown", rate.why_unknown
    passing, mean = rate.passing.corrected, rate.mean.corrected
    share = f"{percent(passing.value)} of {rate.unit}s ({interval(passing)})"
    headline = f"People would pass {share} on {rate.dimension}"
    if not rate.scale.binary:
        headline += f", with a mean score of {number(mean.value)} ({interval(mean, number)})"
    basis = f"This is estimated from {counted(rate.labels, 'blind label')} among {rate.about}."
    return headline, f"{basis} {rate.why_judge_unused or _about_judge(rate)}"


def _about_judge(rate: TrueRate) -> str:
    name = f"the judge {rate.judge}".strip()
    for measure, high, low in [
        (rate.passing, "passes too many", "passes too few"),
        (rate.mean, "scores too high", "scores too low"),
    ]:
        raw, ends = measure.judge_only.value, measure.corrected.interval
        if raw is not None and ends and not ends[0] <= raw <= ends[1]:
            return f"Taken alone, {name} {high if raw > ends[1] else low}."
    return f"Taken alone, {name} falls inside the confidence interval."


def _ranges(title: str, measure: Measure, show: Show) -> Markup:
    rows = [
        _range("judge", "Judge alone", measure.judge_only, "score", measure, show),
        _range("people", "People alone", measure.humans_alone, "label", measure, show),
        _range("corrected", "Corrected", measure.corrected, "label", measure, show),
    ]
    if not measure.judge_only.n:
        rows = [_range("corrected", "People", measure.corrected, "label", measure, show)]
    low, high = (show(end).removesuffix(".00") for end in measure.bounds)
    head = Markup('<small>{}</small><small class="vl-ends"><span>{}</span><span>{}</span></small><i></i>')
    return Markup('<div class="vl-ranges">{}{}</div>').format(
        head.format(title, low, high), text.joined(rows)
    )


def _range(kind: str, name: str, found: Estimate, unit: str, measure: Measure, show: Show) -> Markup:
    row = Markup('<span>{}</span><div class="vl-track vl-by-{}" aria-hidden="true">{}</div><span>{}</span>')
    if found.value is None or found.interval is None:
        return row.format(name, kind, "", Markup("<small>{}: no {}s</small>").format(UNKNOWN, unit))
    start, end = measure.bounds
    value, low, high = (
        min(max((point - start) / (end - start), 0), 1) for point in (found.value, *found.interval)
    )
    marks = Markup('<i style="left: {:.2%}; right: {:.2%}"></i><b style="left: {:.2%}"></b>')
    words = Markup("<b>{}</b> <small>{}, {}</small>")
    return row.format(
        name,
        kind,
        marks.format(low, 1 - high, value),
        words.format(show(found.value), interval(found, show), counted(found.n, unit)),
    )


def _left_out(rate: TrueRate) -> str:
    notes = []
    if rate.left_out:
        left_out = list_left_out(rate.left_out, rate.unit)
        notes.append(f"The estimate leaves out {left_out}.")
    if rate.unanswered:
        notes.append(
            f"For {counted(rate.unanswered, f'drawn {rate.unit}')} with no label that counts, "
            "the estimate assumes the same rate as for the rest."
        )
    return " ".join(notes)
