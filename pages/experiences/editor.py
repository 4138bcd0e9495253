"""The form for a new experience, and for an edit."""

from collections.abc import Callable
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
from pages.widgets.review import labels
from pages.widgets.review.fields import (
    ask_evidence,
    ask_examples,
    ask_keywords,
    ask_scope,
    begin_edit,
    saved_as,
)
from pages.widgets.session import attempt, locked, reading

Save = Callable[[Context, Experience, list[Evidence]], Revision]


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
    _show_form(f"_write {run_id} {step}", blank, evidence, lifecycle.propose)


def edit(revision: Revision) -> None:
    key = f"_edit {revision.id}"
    began = begin_edit(key, revision)

    def save(ctx: Context, experience: Experience, evidence: list[Evidence]) -> Revision:
        # Once they have been told of a conflict, saving again is their choice.
        st.session_state[key] = revision.target
        return lifecycle.edit(ctx, began, experience, evidence)

    with reading() as ctx:
        evidence = evidence_of(ctx, [revision.key])[revision.key]
    _show_form(key, Experience.model_validate(revision.content), evidence, save)


def _show_form(key: str, start: Experience, linked: list[Evidence], save: Save) -> None:
    with st.form(f"{key} form", enter_to_submit=False, border=False):
        left, right = st.columns([5, 3], gap="large")
        with left:
            fields = _ask_advice(key, start)
        with right:
            fields |= ask_scope(key, start)
            evidence = ask_evidence(key, linked)
        submitted = left.form_submit_button("Save for review", type="primary", disabled=locked())

    def store(ctx: Context) -> Revision:
        features = read_features(fields["features"], start.features)
        return save(
            ctx, Experience.parse(fields | {"features": features, "replaces": start.replaces}), evidence
        )

    if submitted:
        with left:
            saved = attempt(store, saved_as)
        if saved:
            links.go("experiences", experience=saved.id)


def _ask_advice(key: str, start: Experience) -> dict[str, Any]:
    def ask(name: str, placeholder: str, height: int = 68) -> str:
        label, value = labels.FIELDS[name], str(getattr(start, name))
        return st.text_area(label, value, height, key=f"{key} {name}", placeholder=placeholder)

    fields: dict[str, Any] = {
        "advice": ask("advice", "What the agent should do. It reads this word for word.", 110),
        "trigger_condition": ask(
            "trigger_condition", "The kind of task, in the words and language that tasks use."
        ),
    }
    fields["keywords"] = ask_keywords(key, start.keywords)
    fields["examples"] = ask_examples(key, start.examples)
    fields["issue"] = ask("issue", "Optional. For reviewers: the agent does not see it.")
    layers = list(labels.LAYERS)
    fields["layer"] = st.radio(
        "Layer",
        layers,
        layers.index(start.layer),
        str.capitalize,
        key=f"{key} layer",
        horizontal=True,
        captions=list(labels.LAYERS.values()),
    )
    limits, recheck = st.columns(2)
    with limits:
        fields["limits"] = ask("limits", "Optional. Where it does not hold. The agent sees this.")
    with recheck:
        fields["recheck_when"] = ask("recheck_when", "Optional. What would put it out of date.")
    return fields
