"""What a review card shows of trials, and the controls that start one."""

from collections.abc import Sequence
from typing import Any

import streamlit as st
from markupsafe import Markup

from core.base.text import counted
from core.gate.tested import TrialEvidence
from core.policies.draft import PolicyEdit
from core.proposals.model import Revision
from core.trials import casesets, store
from core.trials.casesets import CaseSet
from core.trials.opening import open_trial
from core.trials.plans import MOST_REPEATS, Plan
from pages.widgets import links, text
from pages.widgets.session import attempt, locked, reading
from pages.widgets.trials.labels import SCORINGS, TONES, state_badge

_SETBACKS_SHOWN = 3


def trial_summary(revision: Revision, standing: TrialEvidence | None) -> None:
    with reading() as ctx:
        under_way = store.list_trials(ctx, state="open", revision_key=revision.key, limit=3)
    if standing:
        for setback in standing.setbacks[-_SETBACKS_SHOWN:]:
            text.answer(f"It {setback.as_setback}", _with_link([setback.reason], setback), "bad")
        tone = "warn" if standing.verdict == "passed" and not standing.tested else TONES[standing.verdict]
        text.answer(_headline(standing), _with_link(_findings(standing), standing), tone)
    elif not under_way:
        text.note("No trial has measured this revision.")
    for trial in under_way:
        text.html(
            "<div>{}{}</div>",
            state_badge(trial),
            links.anchor(f"Trial {trial.id} is open", "trials", trial=trial.id),
        )


def start_trial(
    revisions: Sequence[Revision], key: str, *, draft: bool = False, changes: PolicyEdit | None = None
) -> None:
    """Show the popover that opens a trial of these revisions. Do not call it inside a form."""
    with reading() as ctx:
        sets = casesets.list_sets(ctx)
    with st.popover("Start a trial", key=f"{key} trial", disabled=locked()):
        if not sets:
            text.note("A trial needs cases to run on, and this project has none yet.")
            links.link("Make a case set", "trials", view="Case sets")
            return
        how = choose_cases(sets, key)
        if st.button("Open the trial", type="primary", key=f"{key} open", disabled=locked()):
            named = [f"{one.id}@{one.number}" for one in revisions]
            plan = Plan(revisions=named, draft=draft, changes=changes or PolicyEdit(), **how)
            if trial := attempt(lambda ctx: open_trial(ctx, plan)):
                links.go("trials", trial=trial.id)


def _headline(standing: TrialEvidence) -> str:
    if standing.unserved:
        return "The agent never received it during its trial"
    if standing.verdict == "unclear":
        return "Its trial showed signs of harm" if standing.harmful else "Its trial was unclear"
    if standing.credit != "own":
        return f"It {standing.verdict} together with other changes"
    return f"It {standing.verdict} its {'latest ' * bool(standing.setbacks)}trial"


def _findings(standing: TrialEvidence) -> list[str]:
    if standing.unserved:
        return ["The trial says nothing about this revision.", standing.unserved]
    findings = [standing.reason]
    if standing.verdict == "passed":
        findings.append(
            f"{counted(standing.broke, 'case')} broke in all." if standing.broke else "No case broke."
        )
    if standing.batch > 1:
        findings.append(f"This result is for {standing.batch} changes that were tried together.")
    if standing.tries > 1:
        findings.append(f"It has been tried {standing.tries} times.")
    if not standing.plain:
        findings.append("The trial also differed from the live version in other ways.")
    return findings


def _with_link(findings: list[str], standing: TrialEvidence) -> Markup:
    see = links.anchor(f"See trial {standing.trial}", "trials", trial=standing.trial)
    return text.joined([*findings, see], " ")


def choose_cases(sets: list[CaseSet], key: str) -> dict[str, Any]:
    """The fields of a plan that say where and how it is scored. A sealed set is never the first offer."""
    by_name = {one.name: one for one in sorted(sets, key=lambda one: one.sealed)}

    def describe(name: str) -> str:
        one = by_name[name]
        return (
            f"{one.label}: {counted(one.size, 'case')}"
            + f", sealed, {counted(one.uses, 'use')} so far" * one.sealed
        )

    chosen = by_name[st.selectbox("Cases", by_name, format_func=describe, key=f"{key} cases")]
    for warning in chosen.warnings:
        text.note(warning)
    offered = [name for name in SCORINGS if name != "expected" or chosen.with_expected == chosen.size]
    scoring = st.selectbox(
        "Scored by", offered, format_func=SCORINGS.__getitem__, key=f"{key} {chosen.key} scoring"
    )
    loosely = scoring == "expected" and st.checkbox("The output need only contain it", key=f"{key} match")
    repeats = st.number_input(
        "Runs of each case",
        1,
        MOST_REPEATS,
        key=f"{key} repeats",
        help="If your agent's results vary from run to run, 3 to 5 runs detect a real gain far more often.",
    )
    match = "contains" if loosely else "exact"
    return {"cases": chosen.name, "scoring": scoring, "match": match, "repeats": repeats}
