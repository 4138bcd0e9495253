"""The scale of each dimension, and which one measures success."""

from typing import Any

import streamlit as st

from core.audits.consequences import of_scale
from core.base.text import counted
from core.base.validation import validated
from core.scoring.feedback import measure_success_on
from core.scoring.rescaling import accept_off_scale, edit_scale, off_scale_scores
from core.scoring.scales import Dimension, Scale, dimensions, primary_dimension
from pages.rubrics.confirming import confirmed
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.refusals import label_fields
from pages.widgets.session import decide, locked, project_unit, reading

_DIRECTIONS = {True: "Higher is better", False: "Lower is better"}


def show_scales() -> None:
    with reading() as ctx:
        known, primary = dimensions(ctx), primary_dimension(ctx)
    if not known:
        text.empty("No dimensions yet", "They appear with the first scores, or with a rubric.")
        links.link("Import scores", "import")
        return
    scale = primary.scale
    rule = (
        "" if scale.binary else f"A {project_unit()} passes with {scale.pass_rule}, on a scale of {scale}. "
    )
    if primary.name in known:
        detail = f"{rule}Charts and verdicts use it by default. {primary.assumption}"
        text.answer(f"Success is measured on {primary.name}", detail)
    else:
        detail = "Choose a dimension, save its scale with the way that is better, and measure success on it."
        text.answer("No dimension measures success yet", detail, "warn")
    listing, editing = st.columns([3, 2], gap="large")
    with listing:
        text.table(["Dimension", "Scale", "Passes with", "Set by"], map(_row, known.values()))
    with editing:
        names = list(known)
        place = names.index(primary.name) if primary.name in known else 0
        name = st.selectbox("Dimension", names, place, key="dimension", bind="query-params")
        _show_off_scale(known[name])
        _edit(known[name])
        if name != primary.name and st.button(
            "Measure success on this dimension", f"measure on {name}", disabled=locked("admin")
        ):
            decide(lambda ctx: measure_success_on(ctx, name), f"Success is measured on {name}.")


def _row(dimension: Dimension) -> list[object]:
    scale = dimension.scale
    if dimension.rubric:
        origin: object = links.anchor(dimension.rubric, "rubrics", rubric=dimension.rubric)
    else:
        origin = text.badge("guessed from its values", "warn") if dimension.inferred else "A reviewer"
    off_scale = [text.badge(f"{dimension.off_scale:,} off the scale", "warn")] * bool(dimension.off_scale)
    return [
        dimension.name,
        text.joined([f"{scale}{'' if scale.whole else ', any value'}", *off_scale], " "),
        "pass" if scale.binary else scale.pass_rule + " (assumed)" * dimension.direction_assumed,
        origin,
    ]


def _show_off_scale(dimension: Dimension) -> None:
    if not dimension.off_scale:
        return
    with reading() as ctx:
        strays = off_scale_scores(ctx, dimension)
    named = [
        text.joined([f"{one.value:g} for ", links.anchor(one.run_id, "trajectories", run=one.run_id)])
        for one in strays
    ]
    detail = [
        "They are kept, and count in nothing unless you widen the scale. The latest: ",
        text.joined(named, ", "),
    ]
    headline = f"{counted(dimension.off_scale, 'score is', 'scores are')} off the scale"
    text.answer(headline, text.joined(detail), "warn")
    if dimension.off_scale > dimension.off_scale_checked and st.button(
        "They are mistakes", f"mistakes {dimension.name} {dimension.off_scale}", disabled=locked()
    ):
        decide(lambda ctx: accept_off_scale(ctx, dimension.name), "They stay uncounted.")


def _edit(dimension: Dimension) -> None:
    if dimension.rubric:
        links.link(f"Edit it in the rubric {dimension.rubric}", "rubrics", rubric=dimension.rubric, edit=1)
        return
    name, scale = dimension.name, dimension.scale
    edit, ends = Edit(f"scale {name}"), {"low": "Lowest", "high": "Highest", "pass_mark": "Pass mark"}
    label_fields(ends)
    with st.container(border=True):
        fields: dict[str, Any] = {
            field: edit.ask(column.number_input, label, float(getattr(scale, field)), step=1.0, format="%g")
            for column, (field, label) in zip(st.columns(3), ends.items(), strict=True)
        }
        fields["higher_is_better"] = edit.ask(
            st.radio,
            "Direction",
            scale.higher_is_better,
            options=_DIRECTIONS,
            format_func=_DIRECTIONS.__getitem__,
            horizontal=True,
        )
        fields["whole"] = edit.ask(st.checkbox, "Whole numbers only", scale.whole)
        clicked = edit.submitted("Save the scale")
    if confirmed(name, clicked, (fields, scale), lambda ctx: of_scale(ctx, name, validated(Scale, fields))):
        edit.decide(lambda ctx: edit_scale(ctx, name, **fields), "Saved the scale.")
