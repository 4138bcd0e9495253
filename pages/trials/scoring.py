"""Scoring a trial's answers, one at a time, without knowing their arm."""

from functools import partial

import streamlit as st

from core.base.text import as_text, counted
from core.gate import trials
from core.trials import blind
from core.trials.model import Trial
from pages.widgets import text
from pages.widgets.session import attempt, locked, reading

_CHOICES = {"Pass": (True, "P"), "Fail": (False, "F"), "Cannot tell": (None, "U")}


def show_blind_scoring(trial: Trial) -> None:
    with reading() as ctx:
        answer = blind.next_answer(ctx, trial)
    if answer is None:  # Someone else has just scored the last.
        st.rerun()
    progress = trial.progress
    detail = "They come in random order, and you are not told which arm gave one. A score is final."
    text.answer(f"{counted(progress.unscored, 'answer')} to score", detail)
    st.progress(1 - progress.unscored / progress.total)
    task, output = st.columns(2, border=True)
    with task:
        text.note("Task")
        text.paragraph(answer.asked if answer.case.is_conversation else answer.case.task)
        for place, right in enumerate(answer.case.answers):
            text.note("Or" if place else "A right answer")
            text.paragraph(as_text(right, indent=True))
    with output:
        text.note("The agent's answer")
        text.paragraph(as_text(answer.output, indent=True) or "(none)")
        if answer.tools:
            text.note(f"It called: {', '.join(answer.tools)}")
    with st.container(horizontal=True):
        for label, (passed, shortcut) in _CHOICES.items():
            # Keyed by the answer, so that a second press cannot land on the next one unseen.
            score = partial(_score, trial.id, answer.id, passed)
            st.button(label, key=f"{label} {answer.id}", on_click=score, shortcut=shortcut, disabled=locked())


def _score(trial_id: int, answer_id: str, passed: bool | None) -> None:
    attempt(lambda ctx: trials.label(ctx, trial_id, answer_id, passed))
