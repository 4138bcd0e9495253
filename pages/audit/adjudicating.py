"""Settling the scores on which an audit's reviewers disagree."""

from functools import partial

import streamlit as st

from core.audits.findings import ItemScores
from core.audits.labels import LONGEST_NOTE, adjudicate
from core.audits.summary import Result, Summary
from core.base.text import counted
from core.base.workspace import Context
from core.runs.bodies import get_run
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.session import reading, refuse
from pages.widgets.trajectory.transcript import show_trajectory


def show_adjudication(summary: Summary) -> None:
    memory, control = f"_ruling in {summary.progress.id}", f"_dispute in {summary.progress.id}"
    found = {f"{result.item.key} {one.question.dimension}": (result, one) for result, one in summary.findings}
    left = sum(one.unsettled for _, one in summary.disputes)
    if summary.disputes:
        text.heading(f"Adjudicate: {counted(left, 'disagreement')} left" if left else "Adjudications")
    changing = left < len(summary.disputes) and st.toggle("Change an adjudication")
    # The one on screen stays there when a colleague settles it, so that what was typed is not lost.
    shown = st.session_state.get(memory)
    offered = [
        name
        for name, (result, one) in found.items()
        if one.unsettled or (changing and one.people_differ) or (name == shown and not result.held_back)
    ]
    if not offered:
        return
    st.session_state[control] = chosen = shown if shown in offered else offered[0]
    result, finding = found[chosen]
    st.session_state[memory] = chosen if finding.unsettled or chosen == shown else None
    steps, ruling = st.columns([3, 2], gap="medium")
    with steps.container(height=420), reading() as ctx:
        show_trajectory(get_run(ctx, result.item.run_id), key="audit_disputed", blind=True)
    with ruling.container(border=True, key="audit_ruling"):
        st.selectbox(
            "Disagreement",
            offered,
            format_func=lambda name: f"{found[name][0].shown_id}: {found[name][1].question.dimension}",
            key=control,
            on_change=lambda: st.session_state.update({memory: st.session_state[control]}),
        )
        if _ask_ruling(result, finding):
            del st.session_state[memory]
            st.rerun()


def _ask_ruling(result: Result, finding: ItemScores) -> bool:
    """Show the form, and return whether it has saved a ruling."""
    question, ruling = finding.question, finding.ruling
    scale, edit = question.scale, Edit(f"ruling {result.item.key} {question.dimension}")
    text.html("<b>{}</b> {}", question.dimension, question.text)
    text.paragraph("\n".join(filter(None, [finding.said, result.notes])))
    edit.watch("Reviewers' labels", finding.said, finding.said)
    value: float | None
    if scale.whole:
        described = {level.value: f"{level.value}: {level.description}" for level in question.levels}
        levels = {described.get(level) or scale.show(level): level for level in scale.levels}
        stored = next((name for name, level in levels.items() if ruling and level == ruling.value), None)
        name = edit.ask(st.radio, "Ruling", stored, options=list(levels), index=None, format_func=text.plain)
        value = levels.get(name or "")
    else:
        number = partial(st.number_input, min_value=float(scale.low), max_value=float(scale.high), value=None)
        value = edit.ask(number, f"Ruling ({scale})", ruling.value if ruling else None)
    reason = edit.ask(st.text_input, "Why", (ruling and ruling.reason) or "", max_chars=LONGEST_NOTE)
    if result.sealed:
        text.note("The judge's score stays hidden until you rule, so that it cannot sway you.")
    if not edit.submitted("Adjudicate", by=ruling.rater if ruling else None):
        return False
    if (ruled := value) is None:
        refuse("Choose a ruling first.")
        return False

    def save(ctx: Context) -> bool:
        adjudicate(ctx, result.item.key, question.dimension, ruled, reason=reason, shown=finding.stamp)
        return True

    return bool(edit.attempt(save, "Saved the ruling."))
