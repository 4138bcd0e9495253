"""The fields that the forms of experiences and skills share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from core.base.text import listed
from core.base.workspace import Context
from core.proposals.experiences import MOST_EXAMPLES, Scoped
from core.proposals.model import Evidence, Revision
from core.runs.bodies import find_rows, shown_ids, stored_id
from core.runs.search import facet_values
from core.runs.units import unit_name
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.review import labels
from pages.widgets.session import reading


def begin_edit(revision: Revision) -> Edit:
    text.heading(f"Edit {revision.id}")
    text.note("Saving makes a new candidate. The approved text is served until the new one is released.")
    edit = Edit(revision.id)
    edit.watch("Status", revision.status, revision.status)
    return edit


def save_for_review(
    edit: Edit, store: Callable[[Context], Revision], edited: Revision | None, page: str
) -> None:
    """Show the buttons that end the form. Both lead to the card, or else back to `page`."""
    by = (edited.decided_by or edited.created_by) if edited else None
    leave = partial(links.go_to_proposal, edited.id) if edited else partial(links.go, page)
    if edit.submitted("Save for review", by=by, cancel=leave) and (saved := edit.attempt(store, _saved_as)):
        links.go_to_proposal(saved.id)


def _saved_as(revision: Revision) -> str:
    return (
        "It waits for review."
        if revision.status == "candidate"
        else f"The same text is already {revision.status}."
    )


def ask_keywords(edit: Edit, keywords: tuple[str, ...]) -> list[str]:
    before, hint = labels.in_words(keywords), "Optional, with commas. The task must mention one."
    typed = edit.ask(st.text_input, "Keywords", before, placeholder=hint)
    return list(keywords) if typed == before else listed(typed)


def ask_examples(edit: Edit, examples: tuple[str, ...]) -> list[str]:
    """Ask for example tasks, one to a line.

    One that has line breaks of its own is shown on one line, and keeps them unless it is changed.
    """
    by_line = {" ".join(example.split()): example for example in examples}
    typed = edit.ask(
        st.text_area,
        labels.FIELDS["examples"],
        "\n".join(by_line),
        placeholder=f"Optional, up to {MOST_EXAMPLES}, one to a line. Tasks like these get the advice. "
        "The agent does not see them.",
    )
    return [by_line.get(line, line) for line in typed.splitlines() if line.strip()]


def ask_scope(edit: Edit, start: Scoped) -> dict[str, Any]:
    label_fields(labels.FIELDS)
    with reading() as ctx:
        task_types = sorted({*facet_values(ctx, "task_type"), *filter(None, [start.task_type])})
    task_type = edit.ask(
        st.selectbox,
        "Task type",
        start.task_type or "",
        options=["", *task_types],
        format_func=lambda name: name or "Any",
        accept_new_options=True,
    )
    hints = {"tenant": "Shared by all tenants", "user": "Any", "stage": "Any"}
    fields: dict[str, Any] = {
        name: edit.ask(
            st.text_input, labels.FIELDS[name], getattr(start, name) or "", placeholder=hint
        ).strip()
        for name, hint in hints.items()
    }
    features = edit.ask(
        st.text_area,
        "Features",
        labels.in_words(start.features),
        height=68,
        placeholder="One to a line, as name = value",
    )
    mandatory = edit.ask(st.checkbox, "Mandatory: serve it for every task in this scope", start.mandatory)
    fields["expires"] = edit.ask(
        st.date_input,
        "Expires",
        start.expires,
        value=None,
        format="YYYY-MM-DD",
        help="After that day, you are asked to retire it.",
    )
    return fields | {"task_type": task_type.strip(), "features": features, "mandatory": mandatory}


def ask_evidence(edit: Edit, linked: list[Evidence]) -> list[Evidence]:
    with reading() as ctx:
        unit, shown = unit_name(ctx), shown_ids(ctx, (one.run_id for one in linked))
    named = {shown[one.run_id] + f", step {one.step}" * bool(one.step): one for one in linked}
    kept = edit.ask(st.multiselect, "Evidence", list(named), options=list(named)) if named else []
    hint = f"{unit.title()} ids, one to a line"
    added = edit.ask(st.text_area, "Add evidence", "", height=68, placeholder=hint)
    # Unchecked here, since saving looks each one up and names any that is not a run.
    with reading() as ctx:
        # An id may itself hold a comma.
        lines = filter(None, map(str.strip, added.splitlines()))
        typed = (one for line in lines for one in ([line] if _is_run(ctx, line) else listed(line)))
        new = [Evidence.model_construct(run_id=stored_id(ctx, one)) for one in typed]
    return [named[name] for name in kept if name in named] + new


def _is_run(ctx: Context, shown_id: str) -> bool:
    return bool(find_rows(ctx, [stored_id(ctx, shown_id)]))
