"""Choosing what to try, on which cases."""

import streamlit as st

from core.base.text import opening
from core.base.validation import validated
from core.policies import draft, versions
from core.policies.limits import RiseLimits
from core.trials import casesets, store
from core.trials.opening import open_trial
from core.trials.plans import Plan, read_settings
from pages.widgets import links, text
from pages.widgets.percentages import RISES, ask_percentages
from pages.widgets.session import attempt, locked, reading
from pages.widgets.trials.card import choose_cases


def show_new_trial() -> None:
    with reading() as ctx:
        sets, revisions = casesets.list_sets(ctx), store.triable(ctx)
        changes, live = draft.read(ctx).changes, versions.live(ctx)
    if not sets:
        text.empty("There are no cases to try anything on", "Import some, or make them from your runs.")
        links.link("Make a case set", "trials", view="Case sets")
        return
    names = {
        f"{one.id}@{one.number}": f"{opening(one.title, 90)} ({one.status} {one.kind})" for one in revisions
    }
    start = f"the live version, {live.label}" if live else "your agent with no guidance"
    text.note(f"The baseline is {start}. The candidate is the baseline with what you choose here.")
    chosen = st.multiselect(
        "Experiences, skills and patches",
        names,
        format_func=names.__getitem__,
        key="_trial revisions",
        help="Several are tried as one batch. One that is already live is compared with leaving it out.",
    )
    leave_out = None
    if len(chosen) > 1:
        leave_out = st.selectbox(
            "Measure what one member adds",
            chosen,
            None,
            names.__getitem__,
            placeholder="No: try the batch as a whole",
            help="The baseline then gets the other members too.",
        )
    drafted = bool(changes) and st.checkbox(text.plain(f"The changes in the draft: {changes}"))
    typed = any(st.session_state.get(key) for key in ("_trial prompt", "_trial settings"))
    with st.expander("More changes", expanded=typed):
        prompt = st.text_area(
            "Another prompt for the candidate", key="_trial prompt", persist_state="session"
        )
        settings = st.text_area(
            "Settings for the candidate",
            placeholder="top_k = 3",
            help="One on each line.",
            key="_trial settings",
            persist_state="session",
        )
        code = st.checkbox("The arms run different checkouts of my code")
        limits = ask_percentages(RiseLimits(), RISES, "trial")
    how = choose_cases(sets, "new trial")
    if st.button("Open the trial", type="primary", disabled=locked()):

        def plan() -> Plan:
            edit = {"settings": read_settings(settings.splitlines())} | (
                {"prompt": prompt} if prompt.strip() else {}
            )
            tried = {"revisions": chosen, "leave_out": leave_out, "draft": drafted, "changes": edit}
            return validated(Plan, tried | {"code": code} | how | limits)

        if trial := attempt(lambda ctx: open_trial(ctx, plan())):
            del st.session_state["_trial prompt"], st.session_state["_trial settings"]
            links.go("trials", trial=trial.id)
