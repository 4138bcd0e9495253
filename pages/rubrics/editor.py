"""The form for a rubric's next version."""

from typing import Any

import streamlit as st

from core.audits.consequences import of_rubric
from core.base.workspace import Context
from core.runs.search import facet_values
from core.scoring import scales
from core.scoring.rubrics import (
    Level,
    Reference,
    Rubric,
    RubricDimension,
    RubricVersion,
    make_rubric,
    save_rubric,
)
from pages.rubrics.confirming import confirmed
from pages.widgets import links, text
from pages.widgets.session import attempt, locked, reading

_NEW_DIMENSION = RubricDimension.model_construct(
    name="",
    question="",
    pass_mark=2,
    levels=[Level.model_construct(value=value, description="") for value in (1, 2, 3)],
)
_NEW_REFERENCE = Reference.model_construct(title="", text="")


def edit_rubric(rubric: Rubric, *, key: str, based_on: int | None) -> None:
    # What the form began with, so that someone else's save neither changes it nor is overwritten.
    started = (rubric, based_on or 0, dict(enumerate(rubric.dimensions)), dict(enumerate(rubric.references)))
    key = f"_rubric {key}"
    if f"{key} name" not in st.session_state:
        st.session_state[key] = started
    rubric, after, dimensions, references = st.session_state[key]
    with reading() as ctx:
        task_types = sorted({*facet_values(ctx, "task_type"), *rubric.task_types})
        measured_on = (
            primary.name
            if (primary := scales.primary_dimension(ctx)).name in scales.dimensions(ctx)
            else None
        )
    left, middle, right = st.columns([2, 3, 2])
    name = left.text_input("Name", rubric.name, key=f"{key} name", disabled=based_on is not None)
    fields: dict[str, Any] = {"name": name}
    fields["task_types"] = middle.multiselect(
        "Task types",
        task_types,
        rubric.task_types,
        placeholder="Any without a rubric",
        accept_new_options=True,
    )
    st.subheader("Dimensions", anchor=False)
    fields["dimensions"] = [_edit_dimension(dimensions, place, key) for place in list(dimensions)]
    st.button("Add a dimension", icon=":material/add:", on_click=_append, args=[dimensions, _NEW_DIMENSION])
    names = [dimension["name"].strip() for dimension in fields["dimensions"]]
    fields["primary"] = right.selectbox(
        "Primary dimension",
        names,
        names.index(rubric.primary) if rubric.primary in names else 0,
        help="Failing it sinks the overall score. The others only deduct.",
    )
    st.subheader("Reference documents", anchor=False)
    text.note("A refund policy or a metric's definition, say. The judge and the reviewer both see them.")
    fields["references"] = [_edit_reference(references, place, key) for place in list(references)]
    st.button("Add a document", icon=":material/add:", on_click=_append, args=[references, _NEW_REFERENCE])
    reason = st.text_input("Why this change?", placeholder="Optional. It goes into the history.")
    moving = measured_on not in (None, fields["primary"]) and st.checkbox(
        text.plain(f"Measure the project on {fields['primary']} from now on, in place of {measured_on}"),
        help="Otherwise charts, verdicts and rollouts stay on the dimension that they use now.",
        disabled=locked("admin"),
    )

    def save(ctx: Context) -> RubricVersion:
        saved = save_rubric(ctx, make_rubric(fields), reason=reason, after=after, take_over=True)
        if moving:
            scales.Scoring.change(ctx, primary_dimension=saved.rubric.primary)
        return saved

    clicked = st.button("Save as a new version", type="primary", disabled=locked())
    if confirmed(key, clicked, fields, lambda ctx: of_rubric(ctx, make_rubric(fields))) and (
        saved := attempt(save, lambda saved: f"Saved {saved.label}.")
    ):
        links.go("rubrics", rubric=saved.rubric.name)


def _append(items: dict[int, object], item: object) -> None:
    items[max(items, default=-1) + 1] = item


def _remove_button(items: dict[int, Any], place: int, key: str) -> None:
    st.button("Remove", key=f"{key} remove", type="tertiary", on_click=items.pop, args=[place])


def _edit_dimension(dimensions: dict[int, RubricDimension], place: int, key: str) -> dict[str, Any]:
    dimension, key = dimensions[place], f"{key} dimension {place}"
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            fields: dict[str, Any] = {
                "name": st.text_input("Dimension", dimension.name, key=f"{key} name", width=170),
                "question": st.text_input("Question", dimension.question, key=f"{key} question"),
                "pass_mark": st.number_input(
                    "Passes from", 1, 9, dimension.pass_mark, key=f"{key} pass", width=90
                ),
                "weight": st.number_input(
                    "Weight", 0.0, 100.0, float(dimension.weight), 0.5, "%g", key=f"{key} weight", width=90
                ),
            }
            _remove_button(dimensions, place, key)
        levels = st.data_editor(
            [level.model_dump() for level in dimension.levels],
            column_config={
                "value": st.column_config.NumberColumn("Level", width=60, min_value=0, max_value=9, step=1),
                "description": st.column_config.TextColumn("Means", width="large"),
                "example": st.column_config.TextColumn("For example", width="large", default=""),
            },
            num_rows="dynamic",
            key=f"{key} levels",
        )
    return fields | {"levels": [level | {"example": level["example"] or ""} for level in levels]}


def _edit_reference(references: dict[int, Reference], place: int, key: str) -> dict[str, str]:
    reference, key = references[place], f"{key} reference {place}"
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            title = st.text_input("Title", reference.title, key=f"{key} title")
            _remove_button(references, place, key)
        return {"title": title, "text": st.text_area("Text", reference.text, key=f"{key} text")}
