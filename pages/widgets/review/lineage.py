"""Lineage on the review card of any kind of proposal."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from core.base.text import counted, opening
from core.gate.provenance import Provenance, provenance_of
from core.proposals import facts, lineage
from core.proposals.model import Proposal, Revision
from core.proposals.skills import SERVED_KINDS
from core.runs.bodies import shown_ids
from core.runs.units import is_joined_id
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.review.badges import status_badge
from pages.widgets.review.evidence import proposal_link
from pages.widgets.session import locked, reading

_SHOWN = 4
_COLUMNS = {"experience": "Experiences", "skill": "Skills", "prompt edit": "Prompt edits", "patch": "Patches"}


def with_status(revision: Revision) -> Markup:
    return text.joined([proposal_link(revision), status_badge(revision.status)], " ")


def show_doubts(proposal: Proposal) -> None:
    with reading() as ctx:
        doubts = lineage.doubts(ctx, proposal)
    if not doubts:
        return
    if proposal.current.status == "suspended":
        headline, advice = (
            "It waits for a recheck",
            "Reinstate it if it still holds. If not, edit or retire it.",
        )
    else:
        headline, advice = (
            "Something that it depends on has changed",
            "Check that it still holds before you approve it.",
        )
    text.answer(headline, text.joined([*doubts, advice], "<br>"), "warn")


def show_retiring(proposal: Proposal) -> None:
    with reading() as ctx:
        dependents = lineage.dependents(ctx, proposal.current.id) if proposal.standing else []
    if dependents:
        named = text.joined((links.to_proposal(one.title, one.id) for one in dependents), "; ")
        text.html('<div class="vl-note">Retiring it sends what is built on it for recheck: {}</div>', named)


def show_lineage(proposal: Proposal) -> None:
    current = proposal.current
    with reading() as ctx:
        found = provenance_of(ctx, proposal)
        shown = shown_ids(ctx, found.runs)
    text.heading("Lineage")
    runs = [links.anchor(opening(name, 18), "trajectories", run=run_id) for run_id, name in shown.items()]
    stages = {"Conversations" if any(map(is_joined_id, shown)) else "Runs": runs}
    for kind, title in _COLUMNS.items():
        kin = [one for one in (*found.built_on, current, *found.built_into) if one.kind == kind]
        if kin or (kind in ("experience", "skill") and current.kind != "prompt edit"):
            stages[title] = [
                Markup("<b>This {}</b>").format(kind) if one is current else with_status(one) for one in kin
            ]
    stages["Versions"] = [
        text.joined(
            [
                links.anchor(label, "versions", version=label),
                text.badge("Live", "good") * (label == found.live),
            ],
            " ",
        )
        for label in found.versions
    ]
    text.html('<div class="vl-lineage">{}</div>', text.joined(_stage(*one) for one in stages.items()))
    if current.kind in SERVED_KINDS:
        _show_facts(current, found)


def _stage(title: str, items: Sequence[Markup]) -> Markup:
    lines = [Markup("<div>{}</div>").format(item) for item in items]
    if rest := lines[_SHOWN:]:
        lines[_SHOWN:] = [
            Markup("<details><summary>{} more</summary>{}</details>").format(len(rest), text.joined(rest))
        ]
    return Markup("<section><small>{}</small>{}</section>").format(
        title, text.joined(lines) or Markup("<i>None</i>")
    )


def _show_facts(revision: Revision, found: Provenance) -> None:
    badges = [
        text.badge(f"{fact.name}, {fact.version}" if fact.version else fact.name, "info")
        for fact in (*found.facts, *found.inherited_facts)
    ]
    own = [fact.name for fact in found.facts]
    with st.container(horizontal=True, vertical_alignment="center"):
        said = (
            f"It depends on {counted(len(badges), 'outside fact')}: "
            if badges
            else "It depends on no outside fact."
        )
        text.html('<div class="vl-note">{}{}</div>', said, text.joined(badges))
        with st.popover("Name its facts", key=f"_facts {revision.id}", disabled=locked()):
            edit = Edit(f"facts {revision.id}")
            typed = edit.ask(
                st.text_area,
                "Outside facts",
                "\n".join(own),
                placeholder="One to a line, such as: definition of valid orders",
                help="When you report that one has changed, this is no longer served until it is rechecked.",
                width=420,
            )
            if edit.submitted("Save the facts"):
                names = [*filter(str.strip, typed.splitlines())]
                edit.decide(lambda ctx: facts.depend_on(ctx, revision.id, names), "Saved its facts.")
