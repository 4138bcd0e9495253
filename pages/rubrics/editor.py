"""The form for a rubric's next version."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from core.audits.consequences import of_rubric
from core.base.text import with_typed
from core.base.workspace import Context
from core.runs.search import facet_values
from core.scoring import scales
from core.scoring.rubrics import Reference, Rubric, RubricVersion, make_rubric, save_rubric
from pages.rubrics.confirming import confirmed
from pages.rubrics.dimensions import NEW_DIMENSION, add_button, ask_dimensions, remove_button
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import locked, reading

BLANK = Rubric.model_construct(name="", dimensions=[NEW_DIMENSION], primary="", task_types=[], references=[])
_NEW_REFERENCE = Reference.model_construct(title="", text="")


def edit_rubric(rubric: Rubric, edited: RubricVersion | None = None) -> None:
    """Show the form, which starts as `rubric`. `edited` is the newest version, unless the rubric is new."""
    edit = Edit(f"rubric {rubric.name}" if edited else f"new rubric from {rubric.name}")
    start = edit.kept("start", rubric)
    fields = _ask_fields(edit, start, is_new=edited is None)
    typed = _in_lines(fields)
    if start != rubric and typed == _in_lines(start.model_dump()):
        edit.end()
        st.rerun()
    edit.watch("The rubric", _in_lines(rubric.model_dump()), typed)
    reason = edit.ask(
        st.text_input, "Why this change?", "", placeholder="Optional. It goes into the history."
    )
    moving, after = _ask_to_measure_on(fields["primary"]), edited.version if edited else 0

    def save(ctx: Context) -> RubricVersion:
        saved = save_rubric(ctx, make_rubric(fields), reason=reason, after=after, take_over=True)
        if moving:
            scales.Scoring.change(ctx, primary_dimension=saved.rubric.primary)
        return saved

    def done(saved: RubricVersion) -> str:
        return (
            f"Saved {saved.label}."
            if saved.version != after
            else "Nothing was changed, so no version was made."
        )

    clicked = edit.submitted(
        "Save as a new version",
        by=edited.created_by if edited else None,
        cancel=lambda: links.go("rubrics", rubric=rubric.name if edited else None),
    )
    if confirmed(
        edit.key("save"), clicked, (fields, after), lambda ctx: of_rubric(ctx, make_rubric(fields))
    ) and (saved := edit.attempt(save, done)):
        links.go("rubrics", rubric=saved.rubric.name)


def _ask_fields(edit: Edit, start: Rubric, *, is_new: bool) -> dict[str, Any]:
    with reading() as ctx:
        known = sorted({*facet_values(ctx, "task_type"), *start.task_types})
    label_fields({"references": "Documents", "primary": "Primary dimension"})
    left, right = st.columns([2, 5])
    name = edit.ask(left.text_input, "Name", start.name, disabled=not is_new)
    task_types = edit.ask(
        right.multiselect,
        "Task types",
        start.task_types,
        options=known,
        placeholder="Any without a rubric",
        accept_new_options=True,
    )
    st.subheader("Dimensions", anchor=False)
    dimensions, primary = ask_dimensions(edit, start)
    st.subheader("Reference documents", anchor=False)
    text.note(
        "For example, a refund policy or a metric's definition. The judge and the reviewer both see them."
    )
    documents = edit.kept("documents", dict(enumerate(start.references)))
    references = [_ask_reference(edit, documents, place) for place in list(documents)]
    add_button(edit, "Add a document", documents, _NEW_REFERENCE)
    return {
        "name": name.strip(),
        "task_types": with_typed(task_types, known),
        "dimensions": dimensions,
        "primary": primary,
        "references": references,
    }


def _ask_reference(edit: Edit, documents: dict[int, Reference], place: int) -> dict[str, str]:
    start, name = documents[place], f"document {place}"
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            title = edit.ask(st.text_input, "Title", start.title, name=f"{name} title")
            remove_button(edit.key(name), documents, place)
        return {"title": title, "text": edit.ask(st.text_area, "Text", start.text, name=f"{name} text")}


def _ask_to_measure_on(primary: str) -> bool:
    with reading() as ctx:
        now = scales.primary_dimension(ctx).name
        differs = now in scales.dimensions(ctx) and primary not in ("", now)
    return differs and st.checkbox(
        text.plain(f"Measure the project on {primary} from now on, in place of {now}"),
        help="Otherwise charts, verdicts and rollouts stay on the dimension that they use now.",
        disabled=locked("admin"),
    )


def _in_lines(rubric: Mapping[str, Any]) -> list[str]:
    """A rubric's fields as lines to compare."""
    lines = [f"Task types: {', '.join(rubric['task_types']) or 'any'}", f"Primary: {rubric['primary']}"]
    for one in rubric["dimensions"]:
        lines.append(
            f"{one['name']}: {one['question']} (passes from {one['pass_mark']}, weight {one['weight']:g})"
        )
        lines += [
            f"  {level['value']}: {level['description']}"
            + f" For example: {level['example']}" * bool(level["example"])
            for level in one["levels"]
        ]
    return lines + [f"{one['title']}: {one['text']}" for one in rubric["references"]]
