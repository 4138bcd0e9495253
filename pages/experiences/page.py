"""Experiences: review what the agent is to learn, and take it back."""

import streamlit as st

from core.base.text import counted
from core.guidance.placement import Totals, totals
from core.llm.embedder import Embedder
from core.monitoring.effects.measuring import count_by_concern
from core.proposals.experiences import Experience
from core.proposals.library import ADVICE_KINDS, LibraryFilter, find_experiences
from core.proposals.store import find_proposal
from pages.experiences import editor, prompt_edits
from pages.experiences.card import show_card
from pages.experiences.effects import show_effects
from pages.experiences.library import show_library, show_queue
from pages.experiences.missed import show_misses
from pages.experiences.past_cases import show_past_cases
from pages.experiences.trying import show_retrieval
from pages.widgets import links, text
from pages.widgets.review.deciding import carry_out_click
from pages.widgets.review.rechecks import show_rechecks
from pages.widgets.session import locked, reading
from pages.widgets.views import choose_view

_VIEWS = {
    "Queue": show_queue,
    "Library": show_library,
    "Effects": show_effects,
    "Missed": show_misses,
    "Past cases": show_past_cases,
    "Rechecks": show_rechecks,
    "Try a task": show_retrieval,
}


def show() -> None:
    st.title("Experiences")
    carry_out_click()
    asked = st.query_params
    if asked.get("new") == "prompt":
        links.link("All experiences", "experiences")
        text.heading("A new prompt edit")
        prompt_edits.show_form(None)
    elif asked.get("new"):
        links.link("All experiences", "experiences")
        editor.write_new(asked.get("run"), asked.get("step"))
    elif asked.get("experience"):
        links.link("All experiences", "experiences")
        _show_one(asked["experience"], editing=bool(asked.get("edit")))
    else:
        _show_all()


def _show_one(experience_id: str, *, editing: bool) -> None:
    with reading() as ctx:
        proposal = find_proposal(ctx, experience_id)
    if proposal is None or proposal.current.kind not in ADVICE_KINDS:
        text.empty("No such experience", f"This project has none with the id {experience_id}.")
    elif editing:
        (editor.edit if proposal.current.kind == Experience.kind else prompt_edits.show_form)(
            proposal.current
        )
    else:
        show_card(proposal)


def _show_all() -> None:
    with reading() as ctx:
        any_written = find_experiences(ctx, LibraryFilter(kinds=ADVICE_KINDS), limit=1)
        count, failure = totals(ctx), Embedder.of(ctx).failure
        harmful = count_by_concern(ctx).get("harmful")
    if not (any_written or st.query_params.get("view") in ("Missed", "Past cases")):
        text.empty(
            "No experiences yet",
            "An experience is advice that your agent gets before a matching task, once you have approved it.",
        )
        with st.container(horizontal=True):
            links.link("Learn from failures", "failures")
            links.link("Write an experience", "experiences", new=1)
            links.link("Propose a prompt edit", "experiences", new="prompt")
        return
    if failure:
        text.answer("The embedder does not work, so only mandatory experiences are served", failure, "bad")
    served = _what_is_served(count)
    headline = (
        f"{counted(count.candidates, 'candidate')} to review" if count.candidates else "Nothing to review"
    )
    if harmful:
        see = links.anchor("See the effects", "experiences", view="Effects")
        detail = text.joined([f"{headline}.", served, see], " ")
        text.answer(f"The agent does worse with {counted(harmful, 'experience')}", detail, "bad")
    else:
        text.answer(headline, served, "info" if count.candidates or count.in_draft else "good")
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        view = choose_view(list(_VIEWS))
        if st.button("Write an experience", icon=":material/add:", disabled=locked()):
            links.go("experiences", new=1)
    _VIEWS[view]()


def _what_is_served(count: Totals) -> str:
    served = (
        f"With {count.live}, the agent gets {counted(count.served, 'experience')}."
        if count.served
        else "The agent gets no experience yet."
    )
    if not count.in_draft:
        return served
    waiting = f"{counted(count.in_draft, 'approved change waits', 'approved changes wait')} for release."
    return text.joined([served, waiting, links.anchor("Open the draft", "versions", view="Draft")], " ")
