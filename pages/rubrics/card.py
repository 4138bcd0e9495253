"""A rubric as a reader sees it, and the starter rubrics."""

import streamlit as st
from markupsafe import Markup

from core.audits.consequences import of_rubric
from core.base.figures import moment
from core.scoring.rubrics import (
    Rubric,
    RubricDimension,
    RubricVersion,
    displaced_by,
    retire_rubric,
    save_rubric,
)
from core.scoring.starters import starter_rubrics
from pages.rubrics.confirming import confirmed
from pages.widgets import links, text
from pages.widgets.session import decide, locked, reading


def show_starters() -> None:
    starters = starter_rubrics()
    for column, rubric in zip(st.columns(len(starters), border=True), starters.values(), strict=True):
        with column:
            text.heading(rubric.name)
            text.html("{}", text.joined(text.badge(dimension.name) for dimension in rubric.dimensions))
            text.note(rubric.dimensions[0].question)
            links.link("Start from this", "rubrics", view="New rubric", starter=rubric.name)
    links.link("Start from a blank rubric", "rubrics", view="New rubric", starter="blank")


def show_rubric(names: list[str], versions: list[RubricVersion]) -> None:
    """Show one version of a rubric. `versions` are those of one rubric, oldest first."""
    newest = versions[-1]
    asked = st.query_params.get("v")
    shown = next((version for version in versions if str(version.version) == asked), newest)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Rubric", names, names.index(newest.rubric.name), width=300)
        numbers = [version.version for version in reversed(versions)]
        number = st.selectbox("Version", numbers, numbers.index(shown.version), width=110)
        if name != newest.rubric.name:
            links.go("rubrics", rubric=name)
        if number != shown.version:
            links.go("rubrics", rubric=name, v=number)
        in_use = shown is newest and not newest.retired_at
        if in_use and st.button("Edit", icon=":material/edit:", disabled=locked()):
            links.go("rubrics", rubric=name, edit=1)
        if in_use:
            _offer_retiring(name)
        back = not in_use and st.button(
            "Bring this version back",
            f"back {shown.key} over {newest.key}",
            icon=":material/history:",
            disabled=locked(),
        )
    if confirmed(f"back {name}", back, (shown.key, newest.key), lambda ctx: of_rubric(ctx, shown.rubric)):
        reason = f"Back to version {shown.version}"
        decide(
            lambda ctx: save_rubric(ctx, shown.rubric, reason=reason, take_over=True),
            "Saved as the newest version.",
        )
    _show_standing(newest)
    _describe(shown.rubric)
    text.note(f"Saved by {shown.created_by} on {moment(shown.created_at)} UTC.")


def _offer_retiring(name: str) -> None:
    with (
        st.popover("Retire", icon=":material/archive:", disabled=locked()),
        st.form(f"retire {name}", border=False),
    ):
        text.note(
            "Its runs move to the next rubric that covers them, if any. Its scores and open audits stay."
        )
        reason = st.text_input("Reason", placeholder="Optional. It goes into the history.")
        if st.form_submit_button("Retire this rubric", disabled=locked()):
            decide(lambda ctx: retire_rubric(ctx, name, reason), f"Retired {name}.")


def _show_standing(newest: RubricVersion) -> None:
    if newest.retired_at:
        text.answer(
            "This rubric is retired", f"It has scored no run since {moment(newest.retired_at)} UTC.", "muted"
        )
        return
    with reading() as ctx:
        rivals = displaced_by(ctx, newest.rubric)
    for rival in rivals:
        detail = (
            "Both cover the same runs, and the newer rubric is used. "
            f"Retire {rival.rubric.name} to get them back."
        )
        text.answer(f"The rubric {rival.rubric.name} has taken over its runs", detail, "warn")


def _describe(rubric: Rubric) -> None:
    covers = ", ".join(rubric.task_types) or "every task type that has no rubric of its own"
    text.answer(
        f"A run that fails on “{rubric.primary}” scores 0 overall",
        "Low scores on the other dimensions lower the overall score in proportion to their weight. "
        f"This rubric covers {covers}.",
    )
    for dimension in rubric.dimensions:
        with st.container(border=True):
            _describe_dimension(dimension, primary=dimension.name == rubric.primary)
    for reference in rubric.references:
        with st.expander(text.plain(reference.title), icon=":material/description:"):
            text.paragraph(reference.text)


def _describe_dimension(dimension: RubricDimension, *, primary: bool) -> None:
    badges = [text.badge("primary", "info")] * primary + [text.badge(f"weight {dimension.weight:g}")]
    text.html(
        '<span class="vl-heading">{}</span>&ensp;{}<div>{}</div>',
        dimension.name,
        text.joined(badges),
        dimension.question,
    )
    scale = dimension.scale
    text.table(
        ["Level", "Means", "For example"],
        (
            [
                text.badge(scale.show(level.value), "good" if scale.passes(level.value) else "bad"),
                level.description,
                Markup('<span class="vl-note">{}</span>').format(level.example),
            ]
            for level in reversed(dimension.levels)
        ),
        widths=["5rem", "50%"],
    )
