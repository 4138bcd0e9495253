"""Decision buttons. A click is bound to what was on screen, not to what a redraw finds afterwards."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import streamlit as st

from core.base.errors import InvalidError
from core.base.text import counted
from core.base.workspace import Context
from core.proposals import lifecycle
from core.proposals.model import Status, Target
from core.workflows import review
from pages.widgets.session import attempt

Act = Callable[[Context, Sequence[Target], str], object]

_CLICKED = "_experience decision"


@dataclass(frozen=True)
class Choice:
    label: str
    starts_from: tuple[Status, ...]
    act: Act
    done: str
    help: str


def _each(act: Callable[[Context, Target, str], object]) -> Act:
    return lambda ctx, targets, reason: [act(ctx, target, reason) for target in targets]


_CHOICES = [
    Choice(
        "Approve",
        ("candidate",),
        review.approve,
        "Approved {}. The agent sees nothing new until the draft is released.",
        "Adds it to the draft of the next version.",
    ),
    Choice(
        "Approve and release",
        ("candidate",),
        lambda ctx, targets, reason: review.approve(ctx, targets, reason, release=True),
        "Approved and released {}.",
        "Makes a new live version with only this change. The rest of the draft waits.",
    ),
    Choice("Reject", ("candidate",), _each(lifecycle.reject), "Rejected {}.", "It can be restored later."),
    Choice(
        "Reinstate",
        ("suspended",),
        _each(review.reinstate),
        "Reinstated {}.",
        "You have rechecked it, and it still holds.",
    ),
    Choice(
        "Retire",
        ("approved", "suspended"),
        _each(lifecycle.retire),
        "Retired {}. No version serves it any more.",
        "Stops it at once, in every version. A rollback does not bring it back.",
    ),
    Choice(
        "Suspend",
        ("approved",),
        _each(lifecycle.suspend),
        "Suspended {}.",
        "Stops it at once, until someone has rechecked it.",
    ),
    Choice(
        "Restore",
        ("retired", "rejected"),
        _each(lifecycle.restore),
        "Restored {} to the review queue.",
        "Makes a new candidate, which needs approval again.",
    ),
]


def ask_reason(key: str) -> None:
    st.text_input(
        "Reason", key=f"{key} reason", placeholder="Needed to approve or retire. Kept in the history."
    )


def show_choices(key: str, statuses: Collection[Status], targets: Callable[[], list[Target]]) -> None:
    """Inside a form that has called `ask_reason`."""

    def click(choice: Choice) -> None:
        st.session_state[_CLICKED] = (choice, targets(), st.session_state[f"{key} reason"])

    with st.container(horizontal=True, gap="xsmall"):
        for choice in _CHOICES:
            if set(choice.starts_from) & set(statuses):
                st.form_submit_button(
                    choice.label,
                    choice.help,
                    click,
                    [choice],
                    key=f"{key} {choice.label}",
                    type="primary" if choice.label == "Approve" else "secondary",
                )


def carry_out_click() -> None:
    """Before the page reads anything, so that it shows the result."""
    if not (clicked := st.session_state.pop(_CLICKED, None)):
        return
    choice, targets, reason = clicked

    def act(ctx: Context) -> bool:
        if not targets:
            raise InvalidError("Tick at least one experience first.")
        choice.act(ctx, targets, reason)
        return True

    if attempt(act, choice.done.format(counted(len(targets), "experience"))):
        st.rerun()
