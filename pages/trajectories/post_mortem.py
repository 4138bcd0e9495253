"""A failed run's post-mortem, and a reviewer's word on it."""

from functools import partial
from typing import get_args

import streamlit as st
from markupsafe import Markup

from core.base.text import opening
from core.mining.members import group_of_run
from core.mining.words import FAULTS
from core.runs.post_mortems import BY_A_MODEL, LONGEST_CAUSE, Blame, PostMortem
from core.trajectories.run_review import OpenRun, review_post_mortem
from core.trajectories.step_numbers import as_the_page_counts
from pages.trajectories.surface import anchor, surface
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.session import decide, locked, reading
from pages.widgets.trajectory import steps
from pages.widgets.trajectory.values import fold

_BLOCK = Markup(
    '<div class="vl-answer vl-bad"><b>{}</b><div class="vl-text">{}</div>{}'
    '<div class="vl-why">{}</div>{}</div>'
)


def show_post_mortem(opened: OpenRun, said: PostMortem) -> None:
    review = partial(review_post_mortem, run_id=opened.id, step=None, seen=said.stamp)
    edit = Edit(f"post-mortem {opened.id}")
    words, actions = st.columns([77, 23])
    with words:
        surface(_in_words(opened, said), "post-mortem")
    with actions:
        # The key holds the stamp, so that a click confirms only the words that were shown.
        if said.status == "suggested" and st.button(
            "Confirm the post-mortem",
            f"confirm {opened.id} {said.stamp}",
            icon=":material/check:",
            width="stretch",
            disabled=locked(),
        ):
            decide(partial(review, cause=None, fault=None), "The post-mortem is confirmed.")
        with st.popover("Correct it", width="stretch", disabled=locked(), key=edit.key("popover")):
            shown = _cause_as_shown(opened, said)
            cause = edit.ask(st.text_area, "What went wrong", shown, max_chars=LONGEST_CAUSE)
            fault = edit.ask(
                st.radio, "At fault", said.fault, options=get_args(Blame), format_func=FAULTS.get
            )
            if edit.submitted("Save the correction", by=None if said.by == BY_A_MODEL else said.by):
                edit.decide(
                    partial(review, cause=None if cause.strip() == shown else cause, fault=fault),
                    "Saved. Your words will be used the next time that failures are grouped.",
                )
        if edit.unsaved:
            text.note("Your correction is not saved yet.")
        if opened.tree:
            text.note("To blame another step, choose it under Steps and press “It went wrong here”.")


def _cause_as_shown(opened: OpenRun, said: PostMortem) -> str:
    """A person counts the steps as the page does, and a model does not."""
    by_a_person = said.status == "corrected" and not said.should_have
    return said.cause if by_a_person else as_the_page_counts(opened.run, said.cause)


def _in_words(opened: OpenRun, said: PostMortem) -> Markup:
    with reading() as ctx:
        group = group_of_run(ctx, opened.listed.row.key)
    counted = partial(as_the_page_counts, opened.run)
    cause = _cause_as_shown(opened, said)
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
