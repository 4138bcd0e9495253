"""The form for a new experience, and for an edit."""

from typing import Any

import streamlit as st

from core.base.text import opening
from core.base.workspace import Context
from core.proposals import lifecycle
from core.proposals.experiences import Experience, read_features
from core.proposals.model import Evidence, Revision
from core.proposals.store import evidence_of
from core.runs.bodies import get_row
from core.runs.units import unit_of
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.review import labels
from pages.widgets.review.fields import (
    ask_evidence,
    ask_examples,
    ask_keywords,
    ask_scope,
    begin_edit,
    save_for_review,
)
from pages.widgets.session import reading


def write_new(run_id: str | None, step: str | None) -> None:
    """Show the form for a new experience.

    An experience written from a run starts in that run's scope, so that only a person widens it.
    """
    text.heading("A new experience")
    if not run_id:
        links.link("Propose a prompt edit instead", "experiences", new="prompt")
    start, evidence = {}, []
    if run_id:
        with reading() as ctx:
            row = get_row(ctx, run_id)
        text.html(
            '<div class="vl-note">From the {} {}</div>',
            unit_of(run_id),
            links.anchor(opening(row.task, 200) or row.shown_id, "trajectories", run=run_id, step=step),
        )
        start, evidence = (
            {"task_type": row.task_type, "tenant": row.tenant},
            [Evidence(run_id=run_id, step=step or None)],
        )
    blank = Experience.model_construct(advice="", trigger_condition="").model_copy(update=start)
    _show_form(Edit(f"new experience {run_id} {step}"), blank, evidence, None)


def edit(revision: Revision) -> None:
    with reading() as ctx:
        evidence = evidence_of(ctx, [revision.key])[revision.key]
    _show_form(begin_edit(revision), Experience.model_validate(revision.content), evidence, revision)


def _show_form(form: Edit, start: Experience, linked: list[Evidence], edited: Revision | None) -> None:
    left, right = st.columns([5, 3], gap="large")
    with left:
        fields = _ask_advice(form, start)
    with right:
        fields |= ask_scope(form, start)
        evidence = ask_evidence(form, linked)

    def store(ctx: Context) -> Revision:
        features = read_features(fields["features"], start.features)
        experience = Experience.parse(fields | {"features": features, "replaces": start.replaces})
        if edited:
            return lifecycle.edit(ctx, edited.target, experience, evidence)
        return lifecycle.propose(ctx, experience, evidence)

    save_for_review(form, store, edited, "experiences")


def _ask_advice(form: Edit, start: Experience) -> dict[str, Any]:
    def ask(name: str, placeholder: str, height: int = 68) -> str:
        label, value = labels.FIELDS[name], str(getattr(start, name))
        return form.ask(st.text_area, label, value, height=height, placeholder=placeholder)

    fields: dict[str, Any] = {
        "advice": ask("advice", "What the agent should do. It reads this word for word.", 110),
        "trigger_condition": ask(
            "trigger_condition", "The kind of task, in the words and language that tasks use."
        ),
    }
    fields["keywords"] = ask_keywords(form, start.keywords)
    fields["examples"] = ask_examples(form, start.examples)
    fields["issue"] = ask("issue", "Optional. For reviewers: the agent does not see it.")
    fields["layer"] = form.ask(
        st.radio,
        "Layer",
        start.layer,
        options=list(labels.LAYERS),
        format_func=str.capitalize,
        horizontal=True,
        captions=list(labels.LAYERS.values()),
    )
    limits, recheck = st.columns(2)
    with limits:
        fields["limits"] = ask("limits", "Optional. Where it does not hold. The agent sees this.")
    with recheck:
        fields["recheck_when"] = ask("recheck_when", "Optional. What would put it out of date.")
    return fields
