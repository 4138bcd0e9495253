"""The fields that the forms of experiences and skills share."""

import re
from typing import Any

import streamlit as st

from core.proposals.experiences import MOST_EXAMPLES, Scoped
from core.proposals.model import Evidence, Revision, Target
from core.runs.bodies import shown_ids, stored_id
from core.runs.search import facet_values
from core.runs.units import unit_name
from pages.widgets import text
from pages.widgets.review import labels
from pages.widgets.session import reading

_COMMA = re.compile("[,，、]")


def begin_edit(key: str, revision: Revision) -> Target:
    """Show an edit's heading, and return the target that the form began with.

    That way, someone else's change is noticed and not overwritten.
    """
    began: Target = (
        st.session_state[key] if f"{key} trigger_condition" in st.session_state else revision.target
    )
    st.session_state[key] = began
    text.heading(f"Edit {revision.id}")
    text.note(
        "An edit is a new candidate. What is approved stays in service until its replacement is released."
    )
    return began


def saved_as(revision: Revision) -> str:
    return (
        "It waits for review."
        if revision.status == "candidate"
        else f"The same text is already {revision.status}."
    )


def ask_keywords(key: str, keywords: tuple[str, ...]) -> list[str]:
    before = labels.in_words(keywords)
    typed = st.text_input(
        "Keywords",
        before,
        key=f"{key} keywords",
        placeholder="Optional, with commas. The task must mention one.",
    )
    return list(keywords if typed == before else filter(str.strip, _COMMA.split(typed)))


def ask_examples(key: str, examples: tuple[str, ...]) -> list[str]:
    """Ask for example tasks, one to a line.

    One that has line breaks of its own is shown on one line, and keeps them unless it is changed.
    """
    by_line = {" ".join(example.split()): example for example in examples}
    typed = st.text_area(
        labels.FIELDS["examples"],
        "\n".join(by_line),
        key=f"{key} examples",
        placeholder=f"Optional, up to {MOST_EXAMPLES}, one to a line. Tasks like these get the advice. "
        "The agent does not see them.",
    )
    return [by_line.get(line, line) for line in typed.splitlines() if line.strip()]


def ask_scope(key: str, start: Scoped) -> dict[str, Any]:
    with reading() as ctx:
        task_types = sorted({*facet_values(ctx, "task_type"), *filter(None, [start.task_type])})
    task_type = st.selectbox(
        "Task type",
        ["", *task_types],
        task_types.index(start.task_type) + 1 if start.task_type else 0,
        lambda name: name or "Any",
        key=f"{key} task_type",
        accept_new_options=True,
    )
    hints = {"tenant": "Shared by all tenants", "user": "Any", "stage": "Any"}
    fields: dict[str, Any] = {
        name: st.text_input(
            labels.FIELDS[name], getattr(start, name) or "", key=f"{key} {name}", placeholder=hint
        )
        for name, hint in hints.items()
    }
    features = st.text_area(
        "Features",
        labels.in_words(start.features),
        68,
        key=f"{key} features",
        placeholder="One to a line, as name = value",
    )
    mandatory = st.checkbox(
        "Mandatory: serve it for every task in this scope", start.mandatory, key=f"{key} mandatory"
    )
    fields["expires"] = st.date_input(
        "Expires",
        start.expires,
        key=f"{key} expires",
        help="After that day, it is offered for retiring.",
    )
    return fields | {"task_type": task_type, "features": features, "mandatory": mandatory}


def ask_evidence(key: str, linked: list[Evidence]) -> list[Evidence]:
    with reading() as ctx:
        unit, shown = unit_name(ctx), shown_ids(ctx, (one.run_id for one in linked))
    named = {shown[one.run_id] + f", step {one.step}" * bool(one.step): one for one in linked}
    kept = st.multiselect("Evidence", list(named), list(named), key=f"{key} kept") if named else []
    hint = f"{unit.title()} ids, one to a line"
    added = st.text_area("Add evidence", height=68, key=f"{key} added", placeholder=hint)
    # Unchecked here, since saving looks each one up and names any that is not a run.
    with reading() as ctx:
        typed = filter(None, map(str.strip, added.splitlines()))
        new = [Evidence.model_construct(run_id=stored_id(ctx, line)) for line in typed]
    return [named[name] for name in kept if name in named] + new
