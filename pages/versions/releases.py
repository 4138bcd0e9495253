"""The list of versions, and one version: what it changed, what it holds, and the way back."""

from collections.abc import Sequence

import streamlit as st

from core.audits.estimate import true_rate
from core.base.figures import moment
from core.base.text import counted
from core.policies import versions
from core.policies.falls.store import Fall, open_falls
from core.policies.rollouts import store as rollouts
from core.policies.versions import Listed, Version
from core.proposals.prompt_edits import PromptEdit
from pages.versions.changes import SWAPS_SHOWN, member_link, show_changes, tools_in_words
from pages.versions.parts import NO_VERSION, STATE_TONES, cell, choose
from pages.versions.rolling_back import show_rollback
from pages.widgets import links, text
from pages.widgets.falls import answer_late_dismissal, offer_dismissal
from pages.widgets.session import reading
from pages.widgets.true_rate import show_true_rate

_PAGE_SIZE = 50
_STATES = {
    "live": "is live",
    "rolling out": "is rolling out",
    "stopped": "was stopped while rolling out",
    "replaced": "is no longer live",
    "rolled back": "was rolled back",
    "imported": "is a label on runs",
}


def show_releases(listed: Sequence[Listed]) -> None:
    with reading() as ctx:
        falls = open_falls(ctx)
    if live := next((entry for entry in listed if entry.state == "live"), None):
        text.answer(f"{live.label} is live", _origin(live), "muted" if falls else "good")
        links.link("See what it changed, or roll it back", "versions", version=live.label)
    else:
        text.answer(
            "No version is live", "The agent gets no prompt, tool limits or experiences from here.", "muted"
        )
        links.link("Open the draft", "versions", view="Draft")
    _show_falls(falls)
    if not listed:
        return
    table, pages = st.container(key="releases"), -(-len(listed) // _PAGE_SIZE)
    first = (st.pagination(pages, key="page", bind="query-params") - 1) * _PAGE_SIZE if pages > 1 else 0
    rows = (
        [
            links.anchor(entry.label, "versions", version=entry.label),
            text.badge(entry.state, STATE_TONES[entry.state]),
            moment(entry.ended_at or entry.since),
            entry.ended_by or entry.released_by or "",
            cell(entry.end_reason, _origin(entry)) if entry.ended_at else entry.reason,
            links.anchor(f"Compare with {entry.parent}", "versions", a=entry.parent, b=entry.label)
            if entry.parent
            else "",
        ]
        for entry in listed[first : first + _PAGE_SIZE]
    )
    with table:
        text.table(["Version", "State", "Since (UTC)", "By", "Why", ""], rows)


def show_version(label: str, listed: Sequence[Listed], stamp: str) -> None:
    """`stamp` is the `serving_stamp` that was read together with `listed`."""
    links.link("All versions", "versions", view="Releases")
    entry = next((entry for entry in listed if entry.label == label), None)
    if entry is None:
        text.empty("No such version", f"This project has no version {label}.")
        return
    with reading() as ctx:
        rollout, falls = rollouts.of_version(ctx, label), open_falls(ctx)
    falls = [fall for fall in falls if entry.state == "live" or fall.version == label]
    tone = "muted" if falls else STATE_TONES[entry.state]
    text.answer(f"{label} {_STATES[entry.state]}", _ending(entry) or _origin(entry), tone)
    if entry.ended_at:
        text.note(_origin(entry))
    _show_falls(falls)
    with st.container(horizontal=True):
        if rollout:
            links.link("See its rollout", "versions", view="Rollout", rollout=label)
        if entry.parent:
            links.link(f"Compare with {entry.parent}", "versions", a=entry.parent, b=label)
        links.link("See its performance", "versions", view="Performance", of=label)
        links.link("Read its runs", "trajectories", version=label)
    with reading() as ctx:
        version, rate = versions.find(ctx, label), true_rate(ctx, version=label)
    if version:
        others = [other.label for other in listed if other.state != "imported" and other is not entry]
        show_rollback(entry, listed, falls, stamp)
        _changes(entry, others)
        _contents(version)
    text.heading("Corrected by audits")
    show_true_rate(rate)


def _origin(entry: Listed) -> str:
    if entry.state == "imported":
        return f"Its first run is from {moment(entry.since)} UTC. It can be compared, but not served."
    return f"Released by {entry.released_by} on {moment(entry.since)} UTC: {entry.reason}"


def _ending(entry: Listed) -> str:
    if entry.ended_at is None:
        return ""
    return (
        f"{entry.state.capitalize()} by {entry.ended_by} on {moment(entry.ended_at)} UTC: {entry.end_reason}"
    )


def _show_falls(falls: Sequence[Fall]) -> None:
    answer_late_dismissal([fall.id for fall in falls])
    for fall in falls:
        text.answer(fall.headline, fall.detail, "bad")
        with st.container(horizontal=True, vertical_alignment="center"):
            if before := fall.basis.baseline:
                links.link(
                    f"See how {fall.version} differs from {before}", "versions", a=before, b=fall.version
                )
            links.link("See why runs fail", "failures")
            offer_dismissal(fall.id)


def _changes(entry: Listed, others: list[str]) -> None:
    text.heading("What changed")
    with st.container(width=320):
        against = choose("Since", "since", [*others, NO_VERSION], entry.parent or NO_VERSION)
    with reading() as ctx:
        changes = versions.diff(ctx, None if against == NO_VERSION else against, entry.label)
    if changes:
        show_changes(changes)
    else:
        text.note("The two versions do not differ.")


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
        with st.expander(f"Experiences and skills ({len(members):,})"):
            text.table(["Newest first"], ([member_link(member)] for member in members[::-1][:SWAPS_SHOWN]))
            if more := members[SWAPS_SHOWN:]:
                text.note(f"Not listed: {counted(len(more), 'older revision')}.")
