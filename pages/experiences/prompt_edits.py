"""A prompt edit on the review card, and its form."""

import streamlit as st

from core.base.workspace import Context
from core.gate.prompt_edits import propose_edit, revise_edit
from core.guidance.always import prompt_without
from core.proposals.model import Revision
from core.proposals.prompt_edits import PromptEdit
from core.proposals.store import evidence_of
from pages.widgets import links, text
from pages.widgets.review import labels
from pages.widgets.review.content import details
from pages.widgets.review.fields import ask_evidence, begin_edit, saved_as
from pages.widgets.review.prompt_edit import show_diff
from pages.widgets.session import attempt, locked, reading

_NOTES = ("issue", "limits", "recheck_when")
FIELDS = {"old": "Passage to replace", "new": "New passage"} | {name: labels.FIELDS[name] for name in _NOTES}
FIELDS["limits"] = labels.UNSERVED_LIMITS
_HINTS = {
    "old": "Copied exactly from the prompt. Leave it empty to add at the end.",
    "new": "Leave it empty to remove.",
}


def show_content(revision: Revision) -> None:
    show_diff(revision)
    facts = {FIELDS[name]: revision.content[name] for name in _NOTES}
    text.html('<div class="vl-experience">{}</div>', details({"Applies": "To every task"} | facts))


def show_form(revision: Revision | None) -> None:
    """The form for a change to this prompt edit, or for a new one."""
    key = f"_edit {revision.id if revision else 'the prompt'}"
    began, start = (begin_edit(key, revision), revision.content) if revision else (None, {})
    with reading() as ctx:
        prompt = prompt_without(ctx, revision.id if revision else "")
        linked = evidence_of(ctx, [revision.key])[revision.key] if revision else []
    with st.form(f"{key} form", enter_to_submit=False, border=False):
        left, right = st.columns([5, 3], gap="large")
        with left:
            typed = {
                name: st.text_area(
                    label, start.get(name, ""), key=f"{key} {name}", placeholder=_HINTS.get(name, "Optional.")
                )
                for name, label in FIELDS.items()
            }
        with right:
            evidence = ask_evidence(key, linked)
            st.code(prompt or "The live version has no prompt.", None, wrap_lines=True)
        submitted = left.form_submit_button("Save for review", type="primary", disabled=locked())

    def store(ctx: Context) -> Revision:
        edit = PromptEdit.parse(start | typed)
        if not (revision and began):
            return propose_edit(ctx, edit, evidence)
        st.session_state[key] = revision.target  # Once told of a conflict, saving again is their choice.
        return revise_edit(ctx, began, edit, evidence)

    with left:
        saved = attempt(store, saved_as) if submitted else None
    if saved:
        links.go("experiences", experience=saved.id)
