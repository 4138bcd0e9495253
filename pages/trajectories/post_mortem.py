"""A failed run's post-mortem, and a reviewer's word on it."""

from functools import partial
from typing import get_args

import streamlit as st
from markupsafe import Markup

from core.base.text import opening
from core.mining.members import group_of_run
from core.mining.words import FAULTS
from core.runs.post_mortems import LONGEST_CAUSE, Blame, PostMortem
from core.trajectories.run_review import OpenRun, review_post_mortem
from core.trajectories.step_numbers import as_the_page_counts
from pages.trajectories.surface import anchor, surface
from pages.widgets import links, text
from pages.widgets.session import decide, last_shown, locked, reading
from pages.widgets.trajectory import steps
from pages.widgets.trajectory.values import fold

_BLOCK = Markup(
    '<div class="vl-answer vl-bad"><b>{}</b><div class="vl-text">{}</div>{}'
    '<div class="vl-why">{}</div>{}</div>'
)


def show_post_mortem(opened: OpenRun, said: PostMortem) -> None:
    seen = last_shown(f"_post-mortem {opened.id}", said.stamp)
    review = partial(review_post_mortem, run_id=opened.id, step=None, seen=seen)
    words, actions = st.columns([77, 23])
    with words:
        surface(_in_words(opened, said), "post-mortem")
    with actions:
        if said.status == "suggested" and st.button(
            "Confirm the post-mortem", icon=":material/check:", width="stretch", disabled=locked()
        ):
            decide(partial(review, cause=None, fault=None), "The post-mortem is confirmed.")
        with (
            st.popover("Correct it", width="stretch", disabled=locked()),
            st.form(f"correct {opened.id}", border=False),
        ):
            cause = st.text_area(
                "What went wrong", said.cause, max_chars=LONGEST_CAUSE, key=f"_cause {opened.id}"
            )
            faults = get_args(Blame)
            fault = st.radio(
                "At fault", faults, faults.index(said.fault), FAULTS.__getitem__, key=f"_fault {opened.id}"
            )
            if st.form_submit_button("Save the correction", type="primary", disabled=locked()):
                decide(
                    partial(review, cause=cause, fault=fault), "Saved. The next pass sorts it by your words."
                )
        if opened.tree:
            text.note("To move it, choose another step and press “It went wrong here”.")


def _in_words(opened: OpenRun, said: PostMortem) -> Markup:
    with reading() as ctx:
        group = group_of_run(ctx, opened.listed.row.key)
    counted = partial(as_the_page_counts, opened.run)
    cause = said.cause if said.status == "corrected" else counted(said.cause)
    numbered = {node.ref: (place, node) for place, node in enumerate(opened.tree, 1)}
    headline = Markup("What went wrong")
    if said.step in numbered:
        place, node = numbered[said.step]
        where = f"step {place:,}, {opening(steps.title(node.step), 60)}"
        headline = Markup("It went wrong at {}").format(anchor(where, run=opened.id, step=said.step))
    labels = [
        text.badge(f"Written by a model ({said.model})", "warn")
        if said.status == "suggested"
        else text.badge(f"{said.status.capitalize()} by {said.by}", "good"),
        text.badge(f"At fault: {FAULTS[said.fault].lower()}"),
        text.badge("The model read a shortened run", "warn") if said.cut else "",
        Markup("Cause: {}").format(links.anchor(group.title, "failures", group=group.key)) if group else "",
    ]
    right = Markup('<div class="vl-why"><i>What should have happened:</i> {}</div>').format(
        counted(said.should_have)
    )
    reasoning = fold(
        "The model's reasoning", Markup('<div class="vl-text">{}</div>').format(counted(said.reasoning))
    )
    return _BLOCK.format(headline, cause, right if said.should_have else "", text.joined(labels), reasoning)
