"""The dimensions in a rubric's form. Each is known by its place, so renaming one changes nothing else."""

from typing import Any

import streamlit as st

from core.scoring.rubrics import Level, Rubric, RubricDimension
from pages.widgets import text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields

NEW_DIMENSION = RubricDimension.model_construct(
    name="",
    question="",
    pass_mark=2,
    levels=[Level.model_construct(value=value, description="") for value in (1, 2, 3)],
)
_HIGHEST_LEVEL = 9


def ask_dimensions(edit: Edit, start: Rubric) -> tuple[list[dict[str, Any]], str]:
    """Return the fields of each dimension, and the primary one's name."""
    text.note("A run that fails the primary dimension scores 0 overall. The others only deduct points.")
    dimensions = edit.kept("dimensions", dict(enumerate(start.dimensions)))
    chosen = edit.kept("primary", {"place": [one.name for one in start.dimensions].index(start.primary)})
    typed = {}
    for number, (place, dimension) in enumerate(list(dimensions.items())):
        name = f"dimension {place}"
        with st.container(border=True, key=name):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                fields = _ask_question(edit, dimension, name)
                primary = place == chosen["place"]
                st.button(
                    "Primary" if primary else "Make primary",
                    edit.key(f"{name} primary"),
                    on_click=chosen.update,
                    args=[{"place": place}],
                    icon=":material/star:" if primary else None,
                    disabled=primary,
                    width=130,
                )
                remove_button(edit.key(name), dimensions, place, needed=primary)
            typed[place] = fields | _ask_levels(edit, dimension, name, number)
    add_button(edit, "Add a dimension", dimensions, NEW_DIMENSION)
    return list(typed.values()), typed[chosen["place"]]["name"]


def add_button(edit: Edit, label: str, items: dict[int, Any], item: object) -> None:
    # A removed item's place is never used again, since its widgets keep their text.
    places: list[int] = edit.kept(label, [*items])

    def add() -> None:
        places.append(len(places))
        items[places[-1]] = item

    st.button(label, icon=":material/add:", on_click=add)


def remove_button(key: str, items: dict[int, Any], place: int, *, needed: bool = False) -> None:
    hint = "Make another dimension primary first." if needed else None
    st.button("Remove", f"{key} remove", hint, items.pop, [place, None], type="tertiary", disabled=needed)


def _ask_question(edit: Edit, start: RubricDimension, name: str) -> dict[str, Any]:
    return {
        "name": edit.ask(st.text_input, "Dimension", start.name, name=f"{name} name", width=170).strip(),
        "question": edit.ask(st.text_input, "Question", start.question, name=f"{name} question").strip(),
    }


def _ask_levels(edit: Edit, start: RubricDimension, name: str, number: int) -> dict[str, Any]:
    def ask(label: str, stored: int) -> int:
        limits = {"min_value": 0, "max_value": _HIGHEST_LEVEL}
        return edit.ask(st.number_input, label, stored, name=f"{name} {label}", width=110, **limits)

    with st.container(horizontal=True):
        low, high = ask("Lowest level", start.levels[0].value), ask("Highest level", start.levels[-1].value)
        pass_mark = ask("Passes from", start.pass_mark)
        weight = edit.ask(
            st.number_input,
            "Weight",
            float(start.weight),
            name=f"{name} weight",
            min_value=0.0,
            step=0.5,
            format="%g",
            width=110,
        )
    known, levels = {level.value: level.model_dump() for level in start.levels}, []
    for place, value in enumerate(range(low, high + 1)):
        labels = {"description": f"Level {value} means", "example": f"An example of level {value}"}
        level: dict[str, Any] = {"value": value}
        for column, (field, label) in zip(st.columns(2), labels.items(), strict=True):
            label_fields({f"dimensions.{number}.levels.{place}.{field}": f"Dimension {number + 1}, {label}"})
            stored = known.get(value, {}).get(field, "")
            level[field] = edit.ask(
                column.text_area, label, stored, name=f"{name} {label}", height=68
            ).strip()
        levels.append(level)
    return {"pass_mark": pass_mark, "weight": weight, "levels": levels}
