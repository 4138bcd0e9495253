"""Redaction rules, and forgetting a customer."""

from functools import partial

import streamlit as st

from core.admin.forgetting import forget, why_none_found
from core.base.text import counted
from core.runs.earlier_readings import missed_runs_of
from core.runs.erasing import runs_of_user
from core.runs.redaction import KINDS, Privacy, Redactor
from pages.settings.grid import edit_rows
from pages.widgets import text
from pages.widgets.clicks import once
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import access, announce, locked, reading

_NAMES = {
    "secret": "API keys",
    "email": "Email addresses",
    "national id": "US and Chinese id numbers",
    "card": "Card numbers",
    "phone": "Phone numbers",
}


def show_privacy() -> None:
    with reading() as ctx:
        privacy = Privacy.load(ctx)
    if active := [*privacy.kinds, *(rule.name for rule in privacy.rules)]:
        detail = (
            "Before anything is stored or sent to a model. Runs that were stored earlier stay as they are."
        )
        text.answer(f"Redacting: {', '.join(active)}", detail, "good")
    else:
        text.answer("Nothing is redacted", "Runs are stored as they arrive. Choose what to remove below.")
    rules, trying = st.columns([3, 2], gap="large")
    with rules:
        edit = Edit("privacy")
        kinds = edit.ask(
            st.pills,
            "Remove",
            list(privacy.kinds),
            options=KINDS,
            selection_mode="multi",
            wrap=True,
            format_func=_NAMES.__getitem__,
        )
        text.note("Your own rules. Each match is replaced by its rule's name, in square brackets.")
        label_fields(columns := {"name": "Name", "pattern": "Regular expression"})
        own = edit_rows(edit, "Your own rules", columns, [rule.model_dump() for rule in privacy.rules])
        if edit.submitted("Save the rules", "admin"):
            edit.decide(lambda ctx: Privacy.change(ctx, kinds=kinds, rules=own), "Saved the redaction rules.")
    with trying:
        if sample := st.text_area("Try the saved rules", placeholder="Paste some text. It is not stored."):
            text.paragraph(Redactor(privacy).text(sample))
    _offer_forgetting()


def _offer_forgetting() -> None:
    st.subheader("Forget a customer", anchor=False)
    text.note(
        "Erases their content from runs, scores, caches and indexes. The figures stay. This cannot be undone."
    )
    user = st.text_input("The customer, as your runs name their user", width=420).strip()
    if not user:
        return
    with reading() as ctx:
        found = len(runs_of_user(ctx, user, missed_runs_of(ctx, user)))
        if not found:
            text.answer("No run names this customer", why_none_found(ctx), "warn")
    erase = f"Erase {counted(found, 'run')} for good"
    # Keyed by the customer, so that a click cannot erase one whose count was not shown.
    if st.button(erase, f"forget {user}", type="primary", disabled=locked("admin")):
        with st.spinner("Erasing"):
            announce(str(once(partial(forget, access(), user))))
        st.rerun()
