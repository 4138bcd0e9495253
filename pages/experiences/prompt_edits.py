"""A prompt edit on the review card, and its form."""

import streamlit as st

from core.base.workspace import Context
from core.gate.prompt_edits import propose_edit, revise_edit
from core.guidance.always import prompt_without
from core.proposals.model import Revision
from core.proposals.prompt_edits import PromptEdit
from core.proposals.store import evidence_of
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.review import labels
from pages.widgets.review.content import details
from pages.widgets.review.fields import ask_evidence, begin_edit, save_for_review
from pages.widgets.review.prompt_edit import show_diff
from pages.widgets.session import reading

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
    form, start = (begin_edit(revision), revision.content) if revision else (Edit("new prompt edit"), {})
    with reading() as ctx:
        prompt = prompt_without(ctx, revision.id if revision else "")
        linked = evidence_of(ctx, [revision.key])[revision.key] if revision else []
    label_fields(FIELDS)
    left, right = st.columns([5, 3], gap="large")
    with left:
        typed = {
            name: form.ask(
                st.text_area, label, start.get(name, ""), placeholder=_HINTS.get(name, "Optional.")
            )
            for name, label in FIELDS.items()
        }
    with right:
        evidence = ask_evidence(form, linked)
        st.code(prompt or "The live version has no prompt.", None, wrap_lines=True)

    def store(ctx: Context) -> Revision:
        edit = PromptEdit.parse(start | typed)
        if revision:
            return revise_edit(ctx, revision.target, edit, evidence)
        return propose_edit(ctx, edit, evidence)

    save_for_review(form, store, revision, "experiences")
