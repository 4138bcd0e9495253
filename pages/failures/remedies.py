"""One card for a set of remedies: its verdict, what it kept and dropped, and the decision."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st
from markupsafe import Markup

from core.base.errors import NotFoundError
from core.base.figures import interval, moment, percent
from core.base.snippets import learning_command
from core.base.text import counted, opening
from core.base.workspace import Context
from core.gate.remedy_sets import approve_set, reject_set
from core.guidance.always import always_given
from core.guidance.matching import Entry
from core.mining.sets import stages
from core.mining.sets.model import ENDED
from core.mining.sets.readouts import RemedySet, SetMember, list_sets
from core.proposals.prompt_edits import PromptEdit
from core.proposals.store import evidence_of, get_proposal
from core.trials.store import get_trial
from core.trials.wording import cases_in_words, points, points_range
from pages.widgets import links, text
from pages.widgets.clicks import last_shown
from pages.widgets.review import labels
from pages.widgets.review.badges import status_badge
from pages.widgets.review.content import details
from pages.widgets.review.evidence import show_flags
from pages.widgets.review.prompt_edit import show_diff
from pages.widgets.session import access, decide, locked, reading
from pages.widgets.trials.labels import TONES
from pages.widgets.visitor import server_url

_FATES = {"harmful": "Did harm", "idle": "Added nothing", "withdrawn": "Withdrawn"}


def show_remedies() -> None:
    with reading() as ctx:
        sets, given = list_sets(ctx), always_given(ctx, None)
    if sets:
        _show_card(sets[0])
    else:
        text.empty(
            "No set of remedies has been tried", "Your own agent tries them, and you decide on the result."
        )
    text.heading("Go on with this set" if sets and sets[0].stage not in ENDED else "Try a new set")
    text.note(
        "Run this beside your agent's code. It finds the causes, tries their remedies, revises them once, "
        "drops those that do not help, and confirms the rest on unseen cases. It approves nothing."
    )
    st.code(learning_command(server_url(), access().project), "sh", wrap_lines=True)
    if given.revisions:
        text.note(
            f"Guidance that the agent always gets takes {given.size:,} characters, "
            f"out of a size budget of {given.budget:,}."
        )
    if sets[1:]:
        text.heading("Earlier sets")
        rows = (
            [links.anchor(f"Set {one.id}", "failures", set=one.id), one.headline, moment(one.started_at)]
            for one in sets[1:]
        )
        text.table(["Set", "Result", "Started (UTC)"], rows)


def show_numbered(asked: str) -> None:
    try:
        with reading() as ctx:
            found = RemedySet.read(ctx, int(asked))
    except (NotFoundError, ValueError):
        text.empty("No such set", f"This project has no set of remedies numbered {opening(asked, 40)}.")
        return
    _show_card(found)


def _show_card(found: RemedySet) -> None:
    tone = TONES[found.verdict] if found.verdict else "warn" if found.error else "info"
    text.answer(found.headline, found.detail, tone)
    if found.confirmation:
        _show_figures(found.confirmation)
    left, right = st.columns([5, 3], gap="large")
    with left:
        for member in found.kept:
            _show_member(member)
        if dropped := [one for one in found.members if one.fate != "kept"]:
            text.heading("Dropped from the set")
            rows = (
                [links.to_proposal(one.title, one.id), text.badge(_FATES[one.fate]) + one.why]
                for one in dropped
            )
            text.table(["Remedy", "Why"], rows, widths=["50%"])
    with right:
        _show_decision(found)
        trials = text.joined((links.anchor(str(one), "trials", trial=one) for one in found.trials), ", ")
        begun = f"{found.started_by} started set {found.id} at {moment(found.started_at)} UTC."
        made = Markup(" Your agent made {} in trials {}.").format(counted(found.runs, "run"), trials)
        text.note(text.joined([begun, made if found.trials else ""]))


def _show_figures(confirmation: int) -> None:
    with reading() as ctx:
        result = get_trial(ctx, confirmation).result
    if not result:
        return
    unseen, arms = (
        result.held_out,
        (("Without them", result.held_out.baseline), ("With them", result.held_out.candidate)),
    )
    text.figures(
        [
            text.Figure(
                "Gain, in points", points(unseen.gain), f"95% interval {points_range(unseen.interval)}"
            ),
            *(
                text.Figure(name, percent(rate.value), f"{interval(rate)}, on {cases_in_words(unseen)}")
                for name, rate in arms
            ),
            text.Figure(
                "Broke", f"{result.broke:,}", "passed before, fail now", "bad" if result.broke else None
            ),
        ]
    )
    text.note(
        "These cases are a chosen mix of failures and successes, so the gain in live traffic will differ."
    )


def _show_member(member: SetMember) -> None:
    with reading() as ctx, st.container(border=True):
        revision = get_proposal(ctx, member.id).revisions[member.revision - 1]
        said = revision.content
        form = (
            "Prompt edit"
            if member.kind == PromptEdit.kind
            else "Always given"
            if said["mandatory"]
            else "Retrieved"
        )
        badges = [
            status_badge(member.status),
            text.badge(form),
            text.badge("Revised once") if member.revised else "",
        ]
        badges.append(labels.scope_badges(Entry.of(revision).experience))
        cause = links.anchor(member.cause_title, "failures", group=member.cause)
        text.html("<div><b>For {}</b></div><div>{}</div>", cause, text.joined(badges))
        show_flags(ctx, revision, evidence_of(ctx, [revision.key])[revision.key])
        if member.kind == PromptEdit.kind:
            show_diff(revision)
        limits = labels.UNSERVED_LIMITS if member.kind == PromptEdit.kind else "Limits"
        facts = {"Applies when": said["trigger_condition"], limits: said["limits"]}
        facts |= {"Recheck when": said.get("recheck_when"), "What it adds": member.why}
        advice = "" if member.kind == PromptEdit.kind else said.get("advice") or member.title
        text.html('<div class="vl-experience"><div class="vl-text">{}</div>{}</div>', advice, details(facts))
        text.html("{}", links.to_proposal("Its evidence and history", member.id))


def _show_decision(found: RemedySet) -> None:
    on: dict[str, Any] = {"key": found.id, "seen": last_shown(f"_set {found.id}", found.stamp)}
    if found.stage not in ENDED:
        if st.button("Stop the set", key=f"stop set {found.id}", disabled=locked()):
            decide(partial(stages.cancel, key=found.id), "Stopped. Its remedies stay candidates.")
        return
    if found.stage != "done" or not found.undecided:
        return
    remedies = counted(len(found.undecided), "remedy", "remedies")
    with st.form(f"decide set {found.id}", enter_to_submit=False):
        hint = (
            "Optional, since the set passed" if found.verdict == "passed" else "Needed to approve it untested"
        )
        reason = st.text_input("Reason", key=f"_set {found.id} reason", placeholder=hint)
        offered: dict[str, tuple[Callable[[Context], object], str]] = {
            "Approve the set": (
                partial(approve_set, reason=reason, **on),
                f"Approved {remedies}, into the draft.",
            ),
            "Approve and release": (
                partial(approve_set, reason=reason, release=True, **on),
                f"Released {remedies}.",
            ),
            "Reject the set": (partial(reject_set, reason=reason, **on), f"Rejected {remedies}."),
        }
        with st.container(horizontal=True, gap="xsmall"):
            pressed = [
                label
                for label in offered
                if st.form_submit_button(
                    label, type="primary" if label == "Approve the set" else "secondary", disabled=locked()
                )
            ]
        text.note("If the set passed, its remedies count as tested only when they are released together.")
    if pressed:
        decide(*offered[pressed[0]])
