"""The controls that rename, merge, split, ignore and close a cause."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from core.base.text import opening
from core.mining import curating
from core.mining.groups import NEEDING_WORK, Group, list_groups
from core.mining.members import Member
from pages.widgets import links
from pages.widgets.editing import Edit
from pages.widgets.session import attempt, decide, locked, reading

_STATES: dict[curating.State, tuple[str, str]] = {
    "fixed": ("Mark as fixed", "Marked as fixed. It reopens if it comes back."),
    "ignored": ("Ignore", "Ignored. It gets no remedy."),
    "open": ("Reopen", "Reopened."),
}


def show_actions(group: Group) -> None:
    others = _others(group)
    with st.container(horizontal=True, gap="xsmall"):
        for state, (label, done) in _STATES.items():
            offered = (state == "open") != (group.state in NEEDING_WORK)
            if offered and st.button(label, key=f"{state} {group.key}", disabled=locked()):
                decide(partial(curating.set_state, key=group.key, state=state), done)
        with st.popover("Rename", disabled=locked()):
            edit = Edit(f"title {group.key}")
            title = edit.ask(st.text_input, "Title", group.title, max_chars=curating.LONGEST_TITLE, width=420)
            if edit.submitted("Save the title", by=group.named_by):
                edit.decide(
                    partial(curating.rename, key=group.key, title=title, seen=group.title), "Renamed."
                )
        with (
            st.popover("Merge", disabled=locked() or not others),
            st.form(f"merge {group.key}", border=False, width=420),
        ):
            into = st.selectbox("Into", others, None, others.__getitem__, key=f"_into {group.key}")
            merging = st.form_submit_button("Merge them", type="primary", disabled=locked())
            if merging and (
                kept := attempt(partial(curating.merge, key=group.key, into=into or group.key), "Merged.")
            ):
                links.go("failures", group=kept.key)


def show_moving(group: Group, members: Sequence[Member], unit: str) -> None:
    named = {one.run_id: f"{opening(one.shown_id, 24)}: {opening(one.task, 70)}" for one in members}
    others, key = _others(group), f"_move {group.key}"
    with (
        st.popover(f"Move or split off {unit}s", disabled=locked() or not members),
        st.form(key, border=False, width=520),
    ):
        chosen = st.multiselect(f"{unit.title()}s", named, format_func=named.__getitem__, key=f"{key} runs")
        into = st.selectbox("To another cause", others, None, others.__getitem__, key=f"{key} into")
        if st.form_submit_button("Move them", disabled=locked() or not others):
            decide(partial(curating.move, key=group.key, run_ids=chosen, into=into or group.key), "Moved.")
        title = st.text_input("Or to a new cause with this title", "", curating.LONGEST_TITLE, f"{key} title")
        if st.form_submit_button("Split them off", disabled=locked()):
            decide(
                partial(curating.split, key=group.key, run_ids=chosen, title=title),
                "They are a cause of their own.",
            )


def _others(group: Group) -> dict[int, str]:
    with reading() as ctx:
        alike = (one for one in list_groups(ctx) if one.tenant == group.tenant and one.key != group.key)
        return {one.key: f"{opening(one.title, 80)} (cause {one.key})" for one in alike}
