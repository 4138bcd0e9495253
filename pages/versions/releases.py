"""The list of versions, and one version: what it changed, what it holds, and the way back."""

from collections.abc import Sequence

import streamlit as st

from core.audits.estimate import true_rate
from core.base.figures import moment
from core.base.text import counted
from core.policies import versions
from core.policies.falls import open_fall
from core.policies.rollouts import store as rollouts
from core.policies.versions import Listed, Version
from core.proposals.prompt_edits import PromptEdit
from pages.versions.changes import SWAPS_SHOWN, member_link, show_changes, tools_in_words
from pages.versions.parts import STATE_TONES, choose
from pages.widgets import links, text
from pages.widgets.session import decide, locked, reading
from pages.widgets.true_rate import show_true_rate

_PAGE_SIZE = 50
_NOTHING = "(no version)"
_STATES = {
    "live": "is live",
    "rolling out": "is rolling out",
    "stopped": "was stopped while rolling out",
    "replaced": "is no longer live",
    "rolled back": "was rolled back",
    "imported": "is a label on runs",
}


def show_releases(listed: Sequence[Listed]) -> None:
    if live := next((entry for entry in listed if entry.state == "live"), None):
        text.answer(f"{live.label} is live", _origin(live), "good")
        links.link("See what it changed, or roll it back", "versions", version=live.label)
    else:
        text.answer(
            "No version is live", "The agent gets no prompt, tool limits or experiences from here.", "muted"
        )
        links.link("Open the draft", "versions", view="Draft")
    if not listed:
        return
    table, pages = st.container(), -(-len(listed) // _PAGE_SIZE)
    first = (st.pagination(pages, key="page", bind="query-params") - 1) * _PAGE_SIZE if pages > 1 else 0
    rows = (
        [
            links.anchor(entry.label, "versions", version=entry.label),
            text.badge(entry.state, STATE_TONES[entry.state]),
            moment(entry.since),
            entry.released_by or "",
            entry.reason,
            links.anchor(f"Compare with {entry.parent}", "versions", a=entry.parent, b=entry.label)
            if entry.parent
            else "",
        ]
        for entry in listed[first : first + _PAGE_SIZE]
    )
    with table:
        text.table(["Version", "State", "Since (UTC)", "Released by", "Why", ""], rows)


def show_version(label: str, listed: Sequence[Listed]) -> None:
    links.link("All versions", "versions", view="Releases")
    entry = next((entry for entry in listed if entry.label == label), None)
    if entry is None:
        text.empty("No such version", f"This project has no version {label}.")
        return
    text.answer(f"{label} {_STATES[entry.state]}", _origin(entry), STATE_TONES[entry.state])
    with reading() as ctx:
        rollout, fall = rollouts.of_version(ctx, label), open_fall(ctx)
    if fall and fall.version == label:
        text.answer(fall.headline, fall.detail, "bad")
    with st.container(horizontal=True):
        if rollout:
            links.link("See its rollout", "versions", view="Rollout", rollout=label)
        if fall and fall.version == label:
            links.link("See why runs fail", "failures")
        if entry.parent:
            links.link(f"Compare with {entry.parent}", "versions", a=entry.parent, b=label)
        links.link("See its performance", "versions", view="Performance", of=label)
        links.link("Read its runs", "trajectories", version=label)
    with reading() as ctx:
        version, rate = versions.find(ctx, label), true_rate(ctx, version=label)
    if version:
        others = [other.label for other in listed if other.state != "imported" and other is not entry]
        _switching(entry, others, next((other.label for other in listed if other.state == "live"), None))
        _changes(entry, others)
        _contents(version)
    text.heading("Corrected by audits")
    show_true_rate(rate)


def _origin(entry: Listed) -> str:
    if entry.state == "imported":
        return f"Its first run is from {moment(entry.since)} UTC. It can be compared, but not served."
    return f"Released by {entry.released_by} on {moment(entry.since)} UTC: {entry.reason}"


def _switching(entry: Listed, others: list[str], live: str | None) -> None:
    """Show the form that rolls the live version back.

    It stays up for one more drawing when someone else acts first, so that a click gets its refusal.
    """
    key = f"roll back {entry.label}"
    if entry.label != live and not st.session_state.get(key):
        return
    with st.expander("Roll back", icon=":material/undo:"), st.form("rollback", border=False):
        targets = [entry.parent or _NOTHING, *(other for other in others if other != entry.parent)]
        left, right = st.columns([1, 2])
        target = left.selectbox("Serve instead", targets, key=f"{key} to")
        reason = right.text_input("Reason", key=f"{key} reason", placeholder="Kept in the history")
        text.note("It takes effect at once. Retired experiences stay retired.")
        if st.form_submit_button("Roll back now", type="primary", key=key, disabled=locked()):
            to = None if target == _NOTHING else target
            decide(
                lambda ctx: versions.roll_back(ctx, entry.label, reason, to=to), f"Rolled back {entry.label}."
            )


def _changes(entry: Listed, others: list[str]) -> None:
    text.heading("What changed")
    with st.container(width=320):
        against = choose("Since", "since", [*others, _NOTHING], entry.parent or _NOTHING)
    with reading() as ctx:
        changes = versions.diff(ctx, None if against == _NOTHING else against, entry.label)
    if changes:
        show_changes(changes)
    else:
        text.note("Both hold the same.")


def _contents(version: Version) -> None:
    with reading() as ctx:
        members = versions.members(ctx, version.key)
    policy = version.policy
    with st.expander("Prompt, settings and tools"):
        if policy.prompt:
            st.code(policy.prompt, None, wrap_lines=True)
            if any(one.kind == PromptEdit.kind and one.status == "approved" for one in members):
                text.note("The agent gets it with this version's prompt edits, which are listed below.")
        else:
            text.note("No prompt: the agent uses its own.")
        st.json(policy.settings.model_dump())
        text.paragraph(f"Allowed: {tools_in_words(policy.tools)}")
    if members:
        with st.expander(f"Experiences ({len(members):,})"):
            text.table(["Newest first"], ([member_link(member)] for member in members[::-1][:SWAPS_SHOWN]))
            if more := members[SWAPS_SHOWN:]:
                text.note(f"Not listed: {counted(len(more), 'older revision')}.")
