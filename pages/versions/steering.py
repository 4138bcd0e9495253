"""The controls of a running rollout: widen, promote, roll back or stop it."""

from collections.abc import Callable

import streamlit as st

from core.base.figures import percent
from core.base.workspace import Context
from core.policies.rollouts import steering, words
from core.policies.rollouts.store import Rollout
from pages.widgets import text
from pages.widgets.clicks import last_shown
from pages.widgets.session import attempt, locked

_HINTS = {
    "Widen": "Users who already get the new version keep it.",
    "Promote to all traffic": "It becomes the live version.",
    "Roll back": "It ends as a failure, and Vetloop will not suggest its changes again.",
    "Stop": "It ends without a verdict. Its changes return to the draft, unless that has newer ones.",
}


def show_controls(rollout: Rollout) -> None:
    """They stay up for one more drawing when the rollout has just ended, so that a click gets its refusal."""
    key, wider = f"rollout {rollout.label}", rollout.next_share
    seen = last_shown(key, rollout.stamp)
    if rollout.state != "running" and not any(st.session_state.get(f"{key} {name}") for name in _HINTS):
        return
    text.heading("Decide yourself")
    with st.form(f"{key} form", enter_to_submit=False):
        reason = st.text_input("Reason", placeholder="Required. Kept in the history", key=f"{key} reason")
        with st.container(horizontal=True):
            pressed = [
                name
                for name, hint in _HINTS.items()
                if st.form_submit_button(
                    f"Widen to {percent(wider)}" if name == "Widen" and wider else name,
                    help=hint,
                    key=f"{key} {name}",
                    # A disabled button ignores the click that was meant for the stage before.
                    disabled=locked() or (name == "Widen" and not wider and seen == rollout.stamp),
                )
            ]
    for name in pressed:
        if attempt(_action(name, rollout.label, reason, seen), str) is not None:
            st.rerun()


def _action(name: str, label: str, reason: str, seen: str) -> Callable[[Context], str]:
    """The action of a button, which returns what to tell the person."""

    def act(ctx: Context) -> str:
        if name == "Widen":
            return f"{words.standing(steering.widen(ctx, label, reason, seen=seen))}."
        if name == "Stop":
            return f"Stopped {label}. {steering.stop(ctx, label, reason, seen=seen)}"
        if name == "Roll back":
            steering.roll_back(ctx, label, reason, seen=seen)
            return f"Rolled back {label}."
        steering.promote(ctx, label, reason, seen=seen)
        return f"Promoted {label}."

    return act
