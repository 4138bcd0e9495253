"""A verdict, its parts, and the cases behind it."""

from typing import cast

import plotly.graph_objects as go
from markupsafe import Markup

from core.base.figures import interval, percent
from core.base.text import as_text, opening
from core.proposals.library import ADVICE_KINDS
from core.proposals.store import load_revisions
from core.trials import details, wording
from core.trials.cases import PARTS, Part, expectations, said_in_short
from core.trials.details import CaseResult, Fate, Side
from core.trials.model import ArmFigures, Result, Trial
from core.trials.wording import cases_in_words, gain_in_words, points, points_range
from pages.widgets import charts, links, text
from pages.widgets.session import reading
from pages.widgets.trials.labels import TONES
from pages.widgets.views import choose_view

_COLOURS = {"better": charts.GREEN, "worse": charts.RED, "unclear": charts.GREY}
_FATES: dict[str, Fate] = {
    "Broke": "broke",
    "Fixed": "fixed",
    "Still failing": "still failing",
    "Inconclusive": "inconclusive",
}


def show_result(trial: Trial, result: Result) -> None:
    held_out = result.held_out
    # A set with only one part, which is held out, would say the same twice.
    split = len(result.parts) > 1 or "original" in result.parts
    parts = [held_out, *result.parts.values()] if split else [held_out]
    detail = text.joined([result.reason, *_next_steps(trial, result)], " ")
    if result.reached == 0:
        text.answer("Unclear: it reached no case", detail, "warn")
        return
    text.answer(result.verdict.capitalize(), detail, TONES[result.verdict])
    for one in trial.design.tried:
        if why := (result.unserved or {}).get(one.key):
            text.answer(
                f"“{one.title}” was never served", f"The verdict does not apply to this change. {why}", "warn"
            )
    for difference in result.differences:
        text.answer("The baseline and the candidate ran under different conditions", difference, "warn")
    fixed = sum(part.fixed for part in result.parts.values())
    text.figures(
        [
            text.Figure(
                "Held-out gain, in points",
                points(held_out.gain),
                f"95% interval {points_range(held_out.interval)}",
            ),
            *(
                text.Figure(name, percent(rate.value), f"{interval(rate)}, on {cases_in_words(held_out)}")
                for name, rate in (("Baseline", held_out.baseline), ("Candidate", held_out.candidate))
            ),
            text.Figure("Fixed", f"{fixed:,}", "failed before, pass now"),
            text.Figure(
                "Broke", f"{result.broke:,}", "passed before, fail now", "bad" if result.broke else None
            ),
        ]
    )
    _chart(parts)
    if split:
        text.table(wording.PART_HEADER, map(wording.part_row, parts))
    text.note(
        "The baseline is your agent without the change, and the candidate with it. "
        "Held-out cases are those that the change was not learnt from."
    )
    text.table(wording.COST_HEADER, wording.cost_rows(result))
    for note in result.notes:
        text.note(note)
    if (overall := result.all_held_out) and overall.pairs > held_out.pairs:
        gain = gain_in_words(overall.gain, overall.interval)
        text.note(f"Over all {overall.pairs:,} held-out cases, reached or not, the gain is {gain}.")
    text.heading("Cases")
    if trial.cases.sealed:
        text.note("The set is sealed, so individual cases are hidden and cannot be tuned on.")
    else:
        _show_cases(trial, result)


def _next_steps(trial: Trial, result: Result) -> list[str]:
    if trial.design.screening:
        return []
    with reading() as ctx:
        tried = load_revisions(ctx, trial.revision_keys).values()
    undecided = [one for one in tried if one.status == "candidate"]
    steps = [result.advice] if result.advice else []
    if len(undecided) == 1:
        steps.append(links.to_proposal("Decide on it", undecided[0].id))
    elif any(one.kind in ADVICE_KINDS for one in undecided):
        steps.append(links.anchor("Decide on them", "experiences", view="Library", status="candidate"))
    return steps


def _chart(parts: list[ArmFigures]) -> None:
    figure = go.Figure()
    for part in parts:
        if part.gain is None:
            continue
        low, high = part.interval or (part.gain, part.gain)
        colour = _COLOURS[part.direction]
        figure.add_scatter(
            x=[part.gain * 100],
            y=[part.name],
            error_x={
                "array": [(high - part.gain) * 100],
                "arrayminus": [(part.gain - low) * 100],
                "color": colour,
            },
            marker={"color": colour, "size": 14 if part is parts[0] else 9},
            mode="markers",
            hovertext=gain_in_words(part.gain, part.interval),
            hoverinfo="text",
            showlegend=False,
        )
    figure.add_vline(0, line={"color": charts.GREY, "dash": "dot", "width": 1})
    figure.update_xaxes(
        title=(
            "Gain in points, with its 95% interval. If the interval includes zero, the gain could be chance."
        )
    )
    figure.update_yaxes(autorange="reversed")
    charts.show(figure, "The candidate's gain on each part of the cases", height=100 + 36 * len(parts))


def _show_cases(trial: Trial, result: Result) -> None:
    names = list(_FATES)
    chosen = choose_view(names if result.broke else names[1:], key="cases")
    with reading() as ctx:
        found = details.case_results(ctx, trial, _FATES[chosen])
    if not found:
        text.note("There are none.")
        return
    text.table(
        ["Task", "Part", "Expected", "Baseline", "Candidate"],
        (
            [
                said_in_short(one.said or [one.task], 200),
                PARTS[cast(Part, one.part)],
                _expected(one),
                _side(one.baseline),
                _side(one.candidate),
            ]
            for one in found
        ),
        widths=["26%", "10%", "16%", "24%", "24%"],
    )
    if len(found) == details.SHOWN:
        text.note(f"These are the first {details.SHOWN}.")


def _expected(one: CaseResult) -> Markup:
    right = expectations([one.expected, *one.also_accepted], one.expected_calls, one.forbidden_calls)
    return text.joined((opening(line, 120) for line in right), Markup("<br>"))


def _side(side: Side) -> Markup:
    ending = side.trouble or as_text(side.output)
    said, *more = [*side.failed_checks, *filter(None, [opening(ending, 240)])] or ["No output"]
    shown = links.anchor(said, "trajectories", run=side.run_id) if side.run_id else said
    if side.value is None:
        return text.joined([shown])
    marks = {0.0: text.badge("Fail", "bad"), 1.0: text.badge("Pass", "good")}
    rest = [Markup('<div class="vl-note">{}</div>').format(line) for line in more]
    return text.joined([marks.get(side.value, text.badge(percent(side.value))), shown, *rest])
