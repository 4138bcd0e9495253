"""Whether low-risk experiences are approved without a person."""

import streamlit as st

from core.gate.auto_approval import Gate
from core.gate.second_person import Approvals
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.session import reading


def show_gate() -> None:
    with reading() as ctx:
        on, second_person = Gate.load(ctx).auto_approve, Approvals.load(ctx).second_person
    if on and second_person:
        text.answer(
            "A person approves everything", "The project requires a second person, which comes first.", "warn"
        )
    elif on:
        text.answer(
            "Low-risk experiences are approved automatically",
            "They wait in the draft for a person to release.",
        )
    else:
        text.answer("A person approves everything", "Automatic approval is off.", "good")
    text.table(
        ["To be approved automatically", "It must"],
        [
            ["Kind", "Be an experience that is not mandatory. Skills and patches always need a person."],
            ["Trial", "Have passed a trial of its own, with no case broken."],
            ["Scope", "Reach no further than its earlier revisions, or than the tenant of its evidence."],
            ["Flags", "Have no flag, no open contradiction, and no revision that was turned down."],
        ],
        widths=["15rem"],
    )
    edit = Edit("gate")
    wanted = edit.ask(st.toggle, "Approve low-risk experiences automatically", on)
    if edit.submitted("Save", "admin"):
        done = f"Automatic approval is {'on' if wanted else 'off'}."
        edit.decide(lambda ctx: Gate.change(ctx, auto_approve=wanted), done)
