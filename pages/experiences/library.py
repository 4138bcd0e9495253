"""The review queue, one candidate at a time, and the library, where several are decided at once."""

from typing import get_args

import streamlit as st

from core.base.text import counted, digest, opening
from core.gate.tested import standings
from core.guidance.matching import Entry
from core.guidance.placement import placements
from core.mining.library.rank import ranked
from core.proposals.library import (
    ADVICE_KINDS,
    LibraryFilter,
    count_experiences,
    find_experiences,
    review_queue,
)
from core.proposals.model import Status, Target
from core.proposals.store import evidence_of, get_proposal
from pages.experiences.card import show_card
from pages.widgets import links, text
from pages.widgets.review import labels
from pages.widgets.review.badges import state_badges
from pages.widgets.review.deciding import ask_reason, show_choices
from pages.widgets.session import project_unit, reading

_PAGE_SIZE = 20
# Of those that have waited longest.
_RANKED = 500
_ADVICE_SHOWN = 400
_PLACE = "_queue place"


def show_queue() -> None:
    with reading() as ctx:
        waiting = ranked(ctx, review_queue(ctx, _RANKED, ADVICE_KINDS))
    if not waiting:
        text.empty(
            "Nothing waits for review",
            f"Candidates are mined from failures, or written by you from a {project_unit()} that went wrong.",
        )
        links.link("Learn from failures", "failures")
        return
    place = min(st.session_state.get(_PLACE, 0), len(waiting) - 1)
    with reading() as ctx:
        proposal = get_proposal(ctx, waiting[place].id)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for label, shortcut, to in (("Previous", "K", place - 1), ("Next", "J", place + 1)):
            st.button(
                label,
                key=f"pager-{label}",
                on_click=st.session_state.update,
                args=[{_PLACE: to}],
                shortcut=shortcut,
                disabled=not 0 <= to < len(waiting),
            )
        order = f"Concrete advice with many {project_unit()}s behind it comes first."
        text.note(f"{place + 1} of {len(waiting)}. {order}")
        if len(waiting) > 1:
            links.link("Decide on several at once", "experiences", view="Library", status="candidate")
    show_card(proposal)


def show_library() -> None:
    wanted = _filters()
    with reading() as ctx:
        count = count_experiences(ctx, wanted)
    if not count:
        text.empty("No experience matches", "Clear a filter to see more.")
        return
    listing = st.container()
    pages = -(-count // _PAGE_SIZE)
    page = st.pagination(pages, key="page", bind="query-params") if pages > 1 else 1
    with listing:
        _show_rows(wanted, page, count)


def _filters() -> LibraryFilter:
    search, status, task_type, tenant = st.columns([2, 1, 1, 1])
    return LibraryFilter(
        text=search.text_input(
            "Search", key="q", bind="query-params", placeholder="In English or Chinese"
        ).strip(),
        status=status.selectbox(
            "Status", get_args(Status), None, key="status", bind="query-params", placeholder="Any"
        ),
        task_type=task_type.text_input(
            "Task type", key="task_type", bind="query-params", placeholder="Any"
        ).strip(),
        tenant=tenant.text_input("Tenant", key="tenant", bind="query-params", placeholder="Any").strip(),
        kinds=ADVICE_KINDS,
    )


def _show_rows(wanted: LibraryFilter, page: int, count: int) -> None:
    with reading() as ctx:
        shown = find_experiences(ctx, wanted, limit=_PAGE_SIZE, offset=(page - 1) * _PAGE_SIZE)
        evidence = evidence_of(ctx, [revision.key for revision in shown])
        placed = placements(ctx, [revision.id for revision in shown])
        tried = standings(ctx, [revision.key for revision in shown])
    # A tick belongs to one state of one experience, and is gone once that changes.
    ticks = {f"_tick {one.id} {one.number} {one.status}": one.target for one in shown}
    key = f"_library {digest(list(ticks))}"

    def ticked() -> list[Target]:
        return [
            target
            for tick, target in ticks.items()
            if st.session_state[f"{key} all"] or st.session_state[tick]
        ]

    with st.form(key, enter_to_submit=False, border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            ask_reason(key)
            show_choices(key, {revision.status for revision in shown}, ticked)
        st.checkbox(f"All {len(shown)} on this page, of {counted(count, 'experience')}", key=f"{key} all")
        for tick, revision in zip(ticks, shown, strict=True):
            experience = Entry.of(revision).experience
            with st.container(horizontal=True, wrap=False, key=f"vl-row-{revision.id}"):
                st.checkbox(text.plain(revision.title), key=tick, label_visibility="collapsed")
                text.html(
                    '<div class="vl-listed">{}<div class="vl-note">Applies when: {}</div>'
                    "<div>{}{}</div></div>",
                    links.anchor(
                        opening(experience.advice, _ADVICE_SHOWN), "experiences", experience=revision.id
                    ),
                    opening(experience.trigger_condition, _ADVICE_SHOWN),
                    state_badges(
                        revision, placed[revision.id], len(evidence[revision.key]), tried.get(revision.key)
                    ),
                    labels.scope_badges(experience),
                )
