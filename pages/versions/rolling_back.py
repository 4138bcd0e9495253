"""The form that rolls the live version back."""

from collections.abc import Sequence

import streamlit as st

from core.policies import versions
from core.policies.falls.store import Fall
from core.policies.versions import Listed
from pages.versions.parts import NO_VERSION
from pages.widgets import text
from pages.widgets.clicks import last_shown
from pages.widgets.session import decide, locked

_STATES = {
    "live": "live now",
    "rolling out": "rolling out",
    "replaced": "was live before",
    "rolled back": "was rolled back",
    "stopped": "its rollout was stopped",
}


def show_rollback(entry: Listed, listed: Sequence[Listed], falls: Sequence[Fall], stamp: str) -> None:
    """It stays up for one more drawing when someone else acts first, so that a click gets its refusal."""
    key = f"roll back {entry.label}"
    seen = last_shown(key, stamp)
    if entry.state != "live" and not st.session_state.get(key):
        return
    others = {one.label: one for one in listed if one.state in _STATES and one is not entry}
    rolling = next((one.label for one in others.values() if one.state == "rolling out"), None)
    targets = [entry.parent or NO_VERSION, *(one for one in others if one not in (entry.parent, rolling))]
    names = {label: f"{label} ({_STATES[one.state]})" for label, one in others.items()}
    with st.expander("Roll back", icon=":material/undo:"), st.form(f"{key} form", border=False):
        left, right = st.columns([1, 2])
        target = left.selectbox(
            "Serve instead", targets, format_func=lambda one: names.get(one, one), key=f"{key} to"
        )
        reason = right.text_input("Reason", key=f"{key} reason", placeholder="Required. Kept in the history")
        text.note(" ".join(_consequences(entry, rolling, falls)))
        if st.form_submit_button("Roll back now", type="primary", key=key, disabled=locked()):
            to = None if target == NO_VERSION else target
            decide(
                lambda ctx: versions.roll_back(ctx, entry.label, reason, to=to, seen=seen),
                f"Rolled back {entry.label}. The agent now gets {to or 'no version'}.",
            )


def _consequences(entry: Listed, rolling: str | None, falls: Sequence[Fall]) -> list[str]:
    lines = ["It takes effect at once. Retired experiences stay retired."]
    if rolling:
        lines.append(f"It also stops the rollout of {rolling}, whose changes do not return to the draft.")
    return lines + [
        f"To undo the fall that came with {fall.version}, choose {fall.basis.baseline}."
        for fall in falls
        if fall.basis.baseline and fall.version != entry.label
    ]
