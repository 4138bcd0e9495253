"""The people of a project, their roles, and whether approval takes a second one."""

import streamlit as st

from core.base.figures import moment
from core.base.rights import ROLES
from core.base.text import counted
from core.gate.second_person import Approvals
from core.team import people
from core.team.sign_in import configured_sign_in
from pages.widgets import text
from pages.widgets.session import decide, locked, reading

_MEANINGS = [
    "Reads everything, and changes nothing.",
    "Also scores, imports, proposes, approves and releases.",
    "Also changes settings, people and keys.",
]


def show_people() -> None:
    with reading() as ctx:
        team, approvals = people.list_people(ctx), Approvals.load(ctx)
    if configured_sign_in().method:
        headline = f"{counted(len(team), 'person', 'people')} can open this project"
        text.answer(headline, "Nobody else can see it. A change of role takes effect at once.", "good")
    else:
        detail = (
            "Anyone on this machine can do everything. Roles apply once it is on: see docs/guide/team.md."
        )
        text.answer("Sign-in is off", detail)
    listing, changing = st.columns([3, 2], gap="large")
    with listing:
        if team:
            rows = ([one.person, text.badge(one.role), one.added_by, moment(one.added_at)] for one in team)
            text.table(["Person", "Role", "Added by", "Since (UTC)"], rows)
        else:
            text.empty("Nobody has a role yet", "Add yourself as an admin before you turn sign-in on.")
        _offer_second_person(approvals)
    if not locked("admin"):
        with changing:
            _offer_role()
            if team:
                _offer_removal(team)


def _offer_role() -> None:
    with st.form("role"):
        text.heading("Add a person, or change a role")
        person = st.text_input(
            "Their email address, or the name that sign-in gives them", max_chars=100
        ).strip()
        role = st.radio("Role", list(ROLES), index=1, format_func=str.title, captions=_MEANINGS)
        if st.form_submit_button("Save the role", type="primary"):
            decide(lambda ctx: people.set_role(ctx, person, role), f"{person} is now {role}.")


def _offer_removal(team: list[people.Person]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        person = st.selectbox("Remove a person", [one.person for one in team], index=None, key="_removing")
        if st.button("Remove", disabled=person is None) and person:
            decide(lambda ctx: people.remove(ctx, person), f"Removed {person}.")


def _offer_second_person(approvals: Approvals) -> None:
    st.subheader("A second person", anchor=False)
    text.note("Whoever wrote or last edited an experience, a skill or a patch then cannot approve it.")
    wanted = st.toggle(
        "Require a second person to approve", approvals.second_person, disabled=locked("admin")
    )
    if wanted != approvals.second_person:
        decide(lambda ctx: Approvals.change(ctx, second_person=wanted), "Saved.")
