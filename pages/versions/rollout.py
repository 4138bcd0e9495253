"""A rollout: its verdict, its charts, its guardrails, and the controls."""

from collections.abc import Mapping

import streamlit as st
from markupsafe import Markup

from core.base.figures import moment, percent
from core.base.text import counted
from core.policies import report, versions
from core.policies.rollouts import store, words
from core.policies.rollouts.analysis import Analysis, Count, Reading, last_analysis
from core.policies.rollouts.decision import Ground, GuardrailStatus
from core.policies.rollouts.store import Rollout
from core.runs import exclusions
from pages.versions.parts import choose
from pages.versions.rollout_charts import show_sequence, show_windows
from pages.versions.steering import show_controls
from pages.widgets import links, text
from pages.widgets.session import reading
from pages.widgets.text import Tone

_REDRAW_S = 10
_GROUND_TONES: Mapping[Ground, Tone] = {
    "breach": "bad",
    "suspicion": "warn",
    "flawed traffic": "warn",
    "good": "good",
    "audit open": "warn",
    "audit unclear": "warn",
    "too few ratings": "warn",
}
_STANDING_TONES: Mapping[GuardrailStatus, Tone] = {
    "fine": "good",
    "suspect": "warn",
    "breached": "bad",
    "unknown": "muted",
}


def show_rollouts() -> None:
    with reading() as ctx:
        labels = [rollout.label for rollout in store.recent(ctx)]
    if not labels:
        text.empty(
            "No version has been rolled out yet",
            "A rollout gives a new version to a share of traffic, widens it in stages, "
            "and rolls it back automatically if it is shown to be worse.",
        )
        links.link("Start one from the draft", "versions", view="Draft")
        return
    label = st.query_params.get("rollout") or labels[0]
    # The page must stay on this rollout, even if a colleague starts another.
    st.query_params["rollout"] = label
    if len(labels) > 1:
        with st.container(width=320):
            choose("Rollout of", "rollout", labels, labels[0])
    with reading() as ctx:
        rollout = store.get(ctx, label)
    running = rollout.state == "running"
    st.fragment(_show_analysis, run_every=_REDRAW_S if running else None)(rollout)
    show_controls(rollout)


def _show_analysis(drawn: Rollout) -> None:
    with reading() as ctx:
        rollout, left_out = store.get(ctx, drawn.label), exclusions.active(ctx)
        analysis, live = last_analysis(ctx, rollout), versions.live_label(ctx)
    if rollout != drawn:
        st.rerun()
    _verdict(rollout, analysis)
    if rollout.label == live and rollout.state != "promoted":
        text.answer(f"{live} is live now", "Someone chose it in a rollback, after this rollout had ended.")
    _stages(rollout)
    _figures(rollout, analysis)
    if analysis.sequence:
        left, right = st.columns(2, gap="large")
        with left:
            show_sequence(rollout, analysis)
        with right:
            show_windows(rollout, analysis, left_out)
    text.heading("The score and the guardrails")
    text.table(words.columns(rollout), (_row(one, analysis) for one in analysis.readings))
    text.note(
        f"{words.counts(rollout, analysis)} {words.limits(rollout)} Last analysed: {moment(analysis.at)} UTC."
    )
    with st.container(horizontal=True):
        links.link(f"See what {rollout.label} changes", "versions", version=rollout.label)
        links.link(f"Read its {analysis.unit}s", "trajectories", version=rollout.label)
        links.link("Exclude an incident", "versions", view="Exclusions")


def _row(reading: Reading, analysis: Analysis) -> list[object]:
    *cells, standing = words.row(reading, analysis)
    return [*cells, text.badge(standing, _STANDING_TONES[reading.standing])]


def _verdict(rollout: Rollout, analysis: Analysis) -> None:
    if rollout.ended_at:
        tone: Tone = (
            "good" if rollout.state == "promoted" else "muted" if rollout.state == "stopped" else "bad"
        )
        text.answer(f"{words.standing(rollout)} on {moment(rollout.ended_at)} UTC", rollout.end_reason, tone)
    else:
        detail = f"{words.standing(rollout)}. {analysis.finding} {words.outlook(rollout, analysis)}"
        text.answer(analysis.headline, detail, _GROUND_TONES.get(analysis.ground, "info"))
        if analysis.ground == "audit open":
            links.link(f"Label the audit's {analysis.unit}s", "audit", audit=analysis.audits[-1])
    for warning in analysis.warnings:
        text.answer("This may affect the result", warning, "warn")


def _stages(rollout: Rollout) -> None:
    past = [("past", percent(stage.share), moment(stage.at)) for stage in rollout.stages]
    ahead = [("ahead", percent(share), "planned") for share in rollout.plan.shares if share > rollout.share]
    if rollout.ended_at:
        ending = "All traffic" if rollout.state == "promoted" else rollout.state.capitalize()
        steps = [*past, (rollout.state.replace(" ", "-"), ending, moment(rollout.ended_at))]
    else:
        last = ("ahead", "All traffic", "automatically" if rollout.plan.automatic else "when you promote it")
        steps = [*past[:-1], ("present", *past[-1][1:]), *ahead, last]
    step = Markup('<li class="vl-stage-{}"><b>{}</b><small>{}</small></li>')
    text.html(
        '<ol class="vl-stages" aria-label="Stages">{}</ol>', text.joined(step.format(*one) for one in steps)
    )


def _figures(rollout: Rollout, analysis: Analysis) -> None:
    score, show = analysis.readings[0], report.shown_as(analysis.scale)
    split_by = rollout.plan.split_by(analysis.unit)

    def side(label: str, mean: float | None, count: Count) -> text.Figure:
        detail = f"{count.scored:,} scored, {count.pending:,} pending, {counted(count.units, split_by)}"
        return text.Figure(label, show(mean), detail)

    likely = (
        f"95% confidence interval: {report.span(score.interval, show)}"
        if score.interval
        else f"Too few {analysis.unit}s for a confidence interval"
    )
    text.figures(
        [
            side(f"Baseline: {rollout.against}", score.a, analysis.a),
            side(f"New: {rollout.label}", score.b, analysis.b),
            text.Figure(
                f"Difference in {analysis.dimension}" + ", by the judge alone" * analysis.needs_audit,
                report.difference(score.difference, show),
                likely,
            ),
        ]
    )
