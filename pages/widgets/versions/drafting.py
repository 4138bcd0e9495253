"""The draft: its pending changes, their release, and what is approved but left out."""

import streamlit as st

from core.base.text import counted, opening
from core.policies import draft
from core.policies.changes import Member
from core.policies.draft import Draft
from pages.widgets import links, text
from pages.widgets.session import decide, reading
from pages.widgets.versions.changes import show_changes, title
from pages.widgets.versions.editor import edit_policy
from pages.widgets.versions.parts import last_shown

_MOST_OFFERED = 500


def show_draft() -> None:
    with reading() as ctx:
        current, left_out, label = draft.read(ctx), draft.left_out(ctx), draft.next_label(ctx)
    seen = last_shown("draft stamp", current.stamp)
    serving = f"The agent gets {current.live.label}" if current.live else "The agent gets no version"
    if current.changes:
        text.answer(f"{counted(len(current.changes), 'change')} to release", f"{serving} until then.")
        show_changes(current.changes)
    else:
        text.answer(
            "Nothing to release", f"{serving}. Edit the draft below, or approve an experience.", "muted"
        )
        links.link("Review experiences", "experiences")
    # A click on a draft that someone else has just emptied still gets its answer.
    if current.changes or st.session_state.get("release draft"):
        _release(current, seen, label)
    if left_out:
        _put_back(left_out)
    text.heading("Edit the draft")
    edit_policy(current.policy, seen)


def _release(current: Draft, seen: str, next_label: str) -> None:
    names = {edit.id: title(edit) for edit in current.changes.edits}
    names |= {swap.id: _name(swap.member) for swap in current.changes.swaps[:_MOST_OFFERED]}
    offered = last_shown("draft changes", names)
    if st.session_state.get("release draft"):
        # A choice that vanished from the options would read as "all of them".
        names = offered | names
    with st.form("release"):
        which, why, labelled = st.columns([3, 4, 1.5])
        chosen = which.multiselect(
            "Changes", names, format_func=names.__getitem__, placeholder="All of them", key="release only"
        )
        reason = why.text_input(
            "Reason", placeholder="Kept in the history", key=f"release reason {next_label}"
        )
        label = labelled.text_input("Label", placeholder=next_label, key=f"release label {next_label}")
        with st.container(horizontal=True):
            release = st.form_submit_button("Release", type="primary", key="release draft")
            discard = st.form_submit_button("Discard chosen")
        if release:
            decide(
                lambda ctx: draft.release(ctx, reason, only=chosen or None, label=label or None, seen=seen),
                "Released. The agent gets the new version from now on.",
            )
        if discard and chosen:
            decide(lambda ctx: draft.discard(ctx, chosen, seen=seen), "Discarded.")
        elif discard:
            text.answer("Nothing was changed", "Choose the changes to discard first.", "warn")


def _put_back(left_out: list[Member]) -> None:
    names = {member.revision_key: _name(member) for member in left_out[:_MOST_OFFERED]}
    with st.expander(f"Approved, but left out ({len(left_out):,})"), st.form("put back", border=False):
        text.note("A discard or a rollback left these outside the live version and the draft.")
        chosen = st.multiselect(
            "Experiences", names, format_func=names.__getitem__, placeholder="All of them"
        )
        if st.form_submit_button("Put into the draft"):
            keys = chosen or [member.revision_key for member in left_out]
            decide(lambda ctx: draft.put_back(ctx, keys), "Put into the draft.")


def _name(member: Member) -> str:
    return f"{opening(member.title, 60)} ({member.proposal_id})"
