"""The review card, which is the same for an experience, a skill and a patch."""

from collections.abc import Callable, Sequence

import streamlit as st
from markupsafe import Markup

from core.base import history
from core.base.figures import moment
from core.base.workspace import Context
from core.gate.auto_approval import Gate, why_a_person
from core.gate.review import why_untested
from core.gate.second_person import objection
from core.gate.tested import TrialEvidence, standing_of
from core.guidance.placement import placements
from core.proposals.model import Proposal, Revision
from core.proposals.patches import Patch
from core.proposals.skills import SERVED_KINDS
from core.proposals.store import evidence_of
from pages.widgets import links, text
from pages.widgets.review.badges import state_badges
from pages.widgets.review.deciding import CHOICES, Choice, ask_reason, show_choices
from pages.widgets.review.effect import show_effect
from pages.widgets.review.evidence import show_evidence, show_flags
from pages.widgets.review.lineage import show_doubts, show_lineage, show_retiring
from pages.widgets.review.rejected_edits import show_rejected_edits
from pages.widgets.session import locked, reading
from pages.widgets.trials.card import start_trial, trial_summary

_EVENTS_SHOWN = 20


def show_card(
    proposal: Proposal,
    content: Callable[[], None],
    *,
    choices: Sequence[Choice] = CHOICES,
    edit: Callable[[], None] | None = None,
    compare: Callable[[Revision, Revision], None] | None = None,
    below: Callable[[], None] | None = None,
) -> None:
    """Show a proposal's review card.

    `content` draws what it says, and `below` any further detail. `edit` opens its editor, and `compare`
    shows what one revision changes from another.
    """
    current = proposal.current
    left, right = st.columns([5, 3], gap="large")
    with left:
        with reading() as ctx:
            evidence, standing = evidence_of(ctx, [current.key])[current.key], standing_of(ctx, current.key)
            placed = placements(ctx, [current.id])[current.id] if current.kind in SERVED_KINDS else None
            text.html("<div>{}</div>", state_badges(current, placed, len(evidence), standing))
            show_flags(ctx, current, evidence)
        show_doubts(proposal)
        content()
        if compare and current.status == "candidate" and proposal.standing:
            compare(proposal.standing[-1], current)
        with reading() as ctx:
            show_effect(ctx, proposal)
            show_evidence(ctx, evidence)
        show_lineage(proposal)
        if compare:
            show_rejected_edits(proposal, compare)
    with right:
        if standing or current.status == "candidate":
            trial_summary(current, standing)
        _show_decision(proposal, standing, choices)
        _show_actions(current, edit)
        with reading() as ctx:
            _show_history(ctx, current)
    if below:
        with left:
            below()


def _show_decision(proposal: Proposal, standing: TrialEvidence | None, choices: Sequence[Choice]) -> None:
    current = proposal.current
    key = f"_decide {current.id} {current.number} {current.status}"
    with reading() as ctx:
        untested = why_untested(ctx, current, standing) if current.status == "candidate" else None
    with st.form(key, enter_to_submit=False):
        if current.status != "candidate":
            ask_reason(key, "Kept in the history")
        elif not untested:
            ask_reason(key, "Optional, since it passed its trial")
        else:
            ask_reason(key, "Needed to approve it")
        # While an edit waits, the revision that is being served can still be stopped.
        statuses = {current.status, *(revision.status for revision in proposal.standing[-1:])}
        offered = statuses - {"suspended"} or statuses
        show_choices(key, offered, lambda: [current.target], choices, noun=current.kind, keys=True)
        if current.status == "candidate":
            _show_conditions(proposal, standing, untested)
        show_retiring(proposal)


def _show_actions(current: Revision, edit: Callable[[], None] | None) -> None:
    key = f"_act {current.id} {current.number}"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if current.status == "candidate":
            start_trial([current], key)
        if edit and st.button("Edit", key=f"{key} edit", shortcut="E", disabled=locked()):
            edit()
        if current.status == "approved" and current.kind in SERVED_KINDS:
            links.link("See versions and the draft", "versions")


def _show_conditions(proposal: Proposal, standing: TrialEvidence | None, untested: str | None) -> None:
    with reading() as ctx:
        barred = objection(ctx, proposal.current)
        left_to_you = why_a_person(ctx, proposal) if Gate.load(ctx).auto_approve else None
    if barred:
        text.note(barred)
    elif untested and proposal.current.kind == Patch.kind:
        text.note(f"Its tests passed, but it {untested}, so its effect on the agent's results is not proven.")
    elif untested:
        text.note(f"It {untested}. If you approve it now, it stays marked as untested.")
        if standing and standing.tested_jointly:
            text.note(
                "For it to count as tested, put the trial's other edits into the draft and approve its "
                "proposals together in the Library, or run a trial of this one alone."
            )
    elif standing and standing.tested_jointly:
        text.note(f"It counts as tested if it is released with the other changes of trial {standing.trial}.")
    elif left_to_you:
        text.note(f"It was not approved automatically. {left_to_you}")


def _show_history(ctx: Context, current: Revision) -> None:
    text.heading("History")
    text.note(f"{current.id}, revision {current.number}.")
    event = Markup("<li><b>{} {}</b> revision {}<small>{} UTC</small>{}</li>")
    events = (
        event.format(row.actor, row.action, row.detail.get("revision", ""), moment(row.at), row.reason)
        for row in history.entries(ctx, history.HistoryFilter(current.kind, current.id), limit=_EVENTS_SHOWN)
    )
    text.html('<ul class="vl-events">{}</ul>', text.joined(events))
