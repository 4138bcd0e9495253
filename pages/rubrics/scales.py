"""The scale of each dimension, and which one measures success."""

import streamlit as st

from core.scoring.scales import Dimension, Scoring, dimensions, edit_scale, primary_dimension
from pages.widgets import links, text
from pages.widgets.session import decide, locked, reading


def show_scales() -> None:
    with reading() as ctx:
        known, primary = dimensions(ctx), primary_dimension(ctx)
    if not known:
        text.empty("No dimensions yet", "They appear with the first scores, or with a rubric.")
        links.link("Import scores", "import")
        return
    scale = primary.scale
    rule = "" if scale.binary else f"A run passes with {scale.pass_mark:g} or more, on a scale of {scale}. "
    text.answer(f"Success is measured on {primary.name}", f"{rule}Charts and verdicts use it by default.")
    listing, editing = st.columns([3, 2], gap="large")
    with listing:
        text.table(["Dimension", "Scale", "Passes from", "Set by"], map(_row, known.values()))
    with editing:
        names = list(known)
        place = names.index(primary.name) if primary.name in known else 0
        name = st.selectbox("Dimension", names, place, key="dimension", bind="query-params")
        _edit(known[name])
        if name != primary.name and st.button("Measure success on this dimension", disabled=locked("admin")):
            decide(lambda ctx: Scoring.change(ctx, primary_dimension=name), f"Success is measured on {name}.")


def _row(dimension: Dimension) -> list[object]:
    scale = dimension.scale
    if dimension.rubric:
        origin: object = links.anchor(dimension.rubric, "rubrics", rubric=dimension.rubric)
    else:
        origin = text.badge("guessed from its values", "warn") if dimension.inferred else "A reviewer"
    return [
        dimension.name,
        f"{scale}{'' if scale.whole else ', any value'}",
        scale.show(scale.pass_mark),
        origin,
    ]


def _edit(dimension: Dimension) -> None:
    if dimension.rubric:
        links.link(f"Edit it in the rubric {dimension.rubric}", "rubrics", rubric=dimension.rubric, edit=1)
        return
    scale = dimension.scale
    with st.form(f"scale {dimension.name}"):
        ends = {"Lowest": scale.low, "Highest": scale.high, "Passes from": scale.pass_mark}
        low, high, pass_mark = (
            column.number_input(label, value=float(value), step=1.0, format="%g")
            for column, (label, value) in zip(st.columns(3), ends.items(), strict=True)
        )
        whole = st.checkbox("Whole numbers only", scale.whole)
        if st.form_submit_button("Save the scale", type="primary", disabled=locked()):
            decide(
                lambda ctx: edit_scale(
                    ctx, dimension.name, low=low, high=high, whole=whole, pass_mark=pass_mark
                ),
                "Saved the scale.",
            )
