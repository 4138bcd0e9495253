"""Experiences that contradict or repeat each other, side by side."""

from functools import partial

import streamlit as st

from core.base.errors import VetloopError
from core.base.text import counted
from core.gate.settling import Keep, leaving_with, settle
from core.mining.library.pairs import ExperiencePair, find_pairs, has_unchecked, open_pairs
from core.mining.library.rank import ranks_of
from core.proposals.model import Revision
from pages.widgets import links, text
from pages.widgets.clicks import last_shown
from pages.widgets.session import access, decide, locked, project_unit, reading

_SHOWN = 20
_KINDS = {"contradiction": "Contradiction", "duplicate": "Possible duplicate"}
_CHOICES: dict[Keep, str] = {
    "merged": "Merge them",
    "first": "Keep the left",
    "second": "Keep the right",
    "both": "Keep both",
}


def show_pairs() -> None:
    with reading() as ctx:
        pairs, unchecked = open_pairs(ctx), has_unchecked(ctx)
        ranks = ranks_of(ctx, [side for pair in pairs[:_SHOWN] for side in (pair.first, pair.second)])
    if unchecked:
        _offer_check()
    if not pairs:
        text.empty("Nothing to settle", "Experiences that contradict or repeat each other are shown here.")
        return
    text.note("The one that you do not keep is rejected, or retired at once if it was approved.")
    for pair in pairs[:_SHOWN]:
        with st.form(f"pair {pair.key}", enter_to_submit=False):
            tone: text.Tone = "bad" if pair.kind == "contradiction" else "info"
            text.html("{}{}", text.badge(_KINDS[pair.kind], tone), pair.why)
            for column, side in zip(st.columns(2), (pair.first, pair.second), strict=True):
                with column:
                    _show_side(side, ranks[side.key].runs)
                    _warn_of_edit(pair, side)
            _show_choices(pair)
    if len(pairs) > _SHOWN:
        text.note(f"The first {_SHOWN} of {len(pairs):,} are shown.")


def _offer_check() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = st.button("Compare them now", disabled=locked())
        text.note("Some experiences were written since the library was last compared.")
    if wanted:
        try:
            with st.spinner("Comparing"):
                find_pairs(access())
        except VetloopError as error:
            text.answer("They could not be compared", str(error), "bad")
        else:
            st.rerun()


def _show_side(revision: Revision, runs: int) -> None:
    text.html(
        '<div class="vl-side"><div class="vl-text">{}</div><div class="vl-note">When: {}</div>'
        '<div class="vl-why">{}{}{}{}</div></div>',
        revision.content["advice"],
        revision.content["trigger_condition"],
        text.badge(revision.status.capitalize(), "good" if revision.status == "approved" else "muted"),
        text.badge("Mandatory", "warn") if revision.content["mandatory"] else "",
        text.badge(f"{counted(runs, project_unit())} as evidence"),
        links.anchor("Open", "experiences", experience=revision.id),
    )


def _warn_of_edit(pair: ExperiencePair, side: Revision) -> None:
    proposal = pair.proposals[side is pair.second]
    if not (proposal.standing and proposal.having("candidate")):
        return
    if leaving_with(pair, side).status == "candidate":
        text.note("This is an edit. If you do not keep it, the approved revision stays.")
    else:
        text.note("It is approved and has a pending edit. If you do not keep it, both are withdrawn.")


def _show_choices(pair: ExperiencePair) -> None:
    seen = last_shown(f"_pair {pair.key}", pair.stamp)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        reason = st.text_input("Reason", key=f"why {pair.key}")
        pressed = [
            keep
            for keep, label in _CHOICES.items()
            if (keep != "merged" or pair.kind == "duplicate")
            and st.form_submit_button(label, disabled=locked())
        ]
    for keep in pressed:
        decide(partial(settle, key=pair.key, keep=keep, reason=reason, seen=seen), "The pair is settled.")
