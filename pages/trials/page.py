"""Trials: does a change help, on cases that it was not learnt from?"""

from collections import Counter

import streamlit as st

from core.base.figures import moment
from core.base.text import counted
from core.trials import casesets, store
from core.trials.model import Trial
from core.trials.wording import points, points_range
from pages.trials.case_sets import show_case_sets
from pages.trials.planning import show_new_trial
from pages.trials.trial import show_trial
from pages.widgets import links, text
from pages.widgets.session import reading
from pages.widgets.trials.labels import state_badge, title_of
from pages.widgets.views import choose_view

_WHAT = "A trial runs your agent on the same cases with and without a change, before any customer meets it."


def show() -> None:
    if asked := st.query_params.get("trial"):
        show_trial(asked)
        return
    st.title("Trials")
    views = {"Trials": _show_trials, "New trial": show_new_trial, "Case sets": show_case_sets}
    views[choose_view(list(views))]()


def _show_trials() -> None:
    with reading() as ctx:
        trials, sets = store.list_trials(ctx), casesets.list_sets(ctx)
    if not trials:
        text.empty("No trial yet", _WHAT)
        if sets:
            links.link("Open a trial", "trials", view="New trial")
        else:
            links.link("Start with a set of cases", "trials", view="Case sets")
        return
    states: Counter[str] = Counter(trial.verdict or trial.state for trial in trials)
    counts = [
        f"{states[name]} {name}"
        for name in ("open", "passed", "failed", "unclear", "cancelled")
        if states[name]
    ]
    latest = "The latest " * (len(trials) == store.LISTED)
    text.answer(f"{latest}{counted(len(trials), 'trial')}: {', '.join(counts)}", _WHAT)
    text.table(
        ["Trial", "Change", "State", "Held-out gain, in points", "Broke", "Cases", "Opened (UTC)"],
        map(_row, trials),
        widths=["3.5rem", "36%"],
    )


def _row(trial: Trial) -> list[object]:
    result = trial.result if trial.result and trial.result.reached != 0 else None
    gain = f"{points(result.held_out.gain)} ({points_range(result.held_out.interval)})" if result else ""
    return [
        trial.id,
        links.anchor(title_of(trial), "trials", trial=trial.id),
        state_badge(trial),
        gain,
        f"{result.broke:,}" if result else "",
        trial.cases.label + ", sealed" * trial.cases.sealed,
        moment(trial.opened_at),
    ]
