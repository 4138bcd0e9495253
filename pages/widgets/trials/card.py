"""What a review card shows of trials, and the controls that start one."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from core.base.text import counted
from core.gate.tested import TrialEvidence, standing_of
from core.policies.draft import PolicyEdit
from core.proposals.model import Revision
from core.trials import casesets, store
from core.trials.casesets import CaseSet
from core.trials.opening import open_trial
from core.trials.plans import Plan
from core.trials.wording import gain_in_words
from pages.widgets import links, text
from pages.widgets.session import attempt, locked, reading
from pages.widgets.trials.labels import SCORINGS, TONES, state_badge


def trial_summary(revision: Revision) -> None:
    with reading() as ctx:
        standing = standing_of(ctx, revision.key)
        under_way = store.list_trials(ctx, state="open", revision_key=revision.key, limit=3)
    if standing:
        said = (
            "Its trial was unclear" if standing.verdict == "unclear" else f"It {standing.verdict} its trial"
        )
        see = links.anchor(f"See trial {standing.trial}", "trials", trial=standing.trial)
        text.answer(said, text.joined([*_findings(standing), see], " "), TONES[standing.verdict])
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


def _findings(standing: TrialEvidence) -> list[str]:
    gain = gain_in_words(standing.gain, standing.interval)
    findings = [f"{gain} on {counted(standing.pairs, 'held-out case')}."]
    findings.append(f"{counted(standing.broke, 'case')} broke." if standing.broke else "No case broke.")
    if standing.worse_parts:
        findings.append(f"Worse on: {', '.join(standing.worse_parts).lower()}.")
    if standing.batch > 1:
        findings.append(f"That is for a batch of {standing.batch}, as a whole.")
    if standing.tries > 1:
        findings.append(f"It has been tried {standing.tries} times.")
    if not standing.plain:
        findings.append("More than this differed from the live version.")
    return findings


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
    return {"cases": chosen.name, "scoring": scoring, "match": "contains" if loosely else "exact"}
