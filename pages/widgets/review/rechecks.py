"""What waits for a recheck, the outside facts, and the form that says one has changed."""

import streamlit as st

from core.base.figures import moment
from core.proposals import facts, lineage
from core.proposals.store import get_proposal
from pages.widgets import links, text
from pages.widgets.editing import Edit
from pages.widgets.review.lineage import with_status
from pages.widgets.session import reading

_SHOWN = 50


def show_rechecks() -> None:
    with reading() as ctx:
        waiting, known = lineage.suspended(ctx), facts.list_facts(ctx)
        why = {one.id: lineage.doubts(ctx, get_proposal(ctx, one.id)) for one in waiting[:_SHOWN]}
    text.heading("Waiting for a recheck")
    if waiting:
        text.note("The agent gets none of these. Open each one to reinstate, edit or retire it.")
        rows = (
            [links.to_proposal(one.title, one.id), one.kind.capitalize(), text.joined(why[one.id], "<br>")]
            for one in waiting[:_SHOWN]
        )
        text.table(["What", "Kind", "Why"], rows, widths=["40%", "7rem"])
        if len(waiting) > _SHOWN:
            text.note(f"These are the first {_SHOWN} of {len(waiting):,}.")
    else:
        text.note("Nothing is suspended.")
    text.heading("Outside facts")
    if not known:
        text.note("None yet. On the card of an experience or a skill, name the facts that it depends on.")
        return
    text.table(
        ["Fact", "Version", "Changed (UTC)", "What depends on it"],
        (
            [
                fact.name,
                fact.version or "Not given",
                moment(fact.changed_at) if fact.changed_at else "Never",
                text.joined(map(with_status, users), "<br>") or "Nothing",
            ]
            for fact, users in known.items()
        ),
        widths=["25%", "8rem", "10rem"],
    )
    _ask_change([fact.name for fact in known])


def _ask_change(names: list[str]) -> None:
    edit = Edit("fact changed")
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.selectbox("Fact", names, key=edit.key("fact"))
            version = edit.ask(st.text_input, "New version", "", placeholder="Optional", width=160)
            reason = edit.ask(st.text_input, "What changed", "", placeholder="For whoever rechecks")
        text.note("Everything that depends on it stops being served at once.")
        asked = edit.submitted("Report the change", primary=False)
    if not asked:
        return
    change = edit.attempt(lambda ctx: facts.report_change(ctx, name, version, reason), str)
    if change:
        st.rerun()
