"""How long the contents of steps are kept."""

import streamlit as st

from core.admin.keeping import FEWEST_DAYS, MOST_DAYS, Retention
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.session import reading

_USUAL_DAYS = 90
_WHAT_HAPPENS = [
    ("Dropped", "Each step's input, output, reasoning, candidates, attributes and error message."),
    ("Deleted", "Older calls in the log of guidance, and cached model answers that were not used since."),
    ("Stays", "The task, the answer, scores, signals and figures, and each step's name, time and tokens."),
    (
        "Never trimmed",
        "Runs that are evidence, were audited, or were scored or marked by a person; trials and the runs"
        " behind their cases; and the other turns of these conversations.",
    ),
]


def show_retention() -> None:
    with reading() as ctx:
        days = Retention.load(ctx).days
    if days:
        detail = "Older runs are trimmed in the background. They still count, but are not judged or mined."
        text.answer(f"Steps are kept whole for {days:,} days", detail, "good")
    else:
        text.answer(
            "Everything is kept", "To save space, or to hold less of what customers said, trim old runs."
        )
    choosing, explaining = st.columns([2, 3], gap="large")
    with choosing:
        edit, period = Edit("retention"), None
        if edit.ask(st.toggle, "Trim old runs", bool(days)):
            period = edit.ask(
                st.number_input,
                "Days after a run began",
                days or _USUAL_DAYS,
                min_value=FEWEST_DAYS,
                max_value=MOST_DAYS,
                width=220,
            )
        text.note("Trimming cannot be undone. It also applies to old runs that you import later.")
        if edit.submitted("Save", "admin"):
            done = f"Runs are trimmed after {period:,} days." if period else "Trimming is off."
            edit.decide(lambda ctx: Retention.change(ctx, days=period), done)
    with explaining:
        text.table(["When trimming", "What"], _WHAT_HAPPENS, widths=["8rem", "auto"])
