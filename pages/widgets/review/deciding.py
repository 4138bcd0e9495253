"""Decision buttons. A click is bound to what was on screen, not to what a redraw finds afterwards."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import streamlit as st

from core.base.errors import InvalidError
from core.base.text import counted
from core.base.workspace import Context
from core.gate import review
from core.proposals import lifecycle, lineage
from core.proposals.model import Status, Target
from pages.widgets.session import attempt, locked

Act = Callable[[Context, Sequence[Target], str], object]

_CLICKED = "_review decision"


@dataclass(frozen=True)
class Choice:
    """A decision that a button offers. `done` has a place for what was decided on, such as "2 skills"."""

    label: str
    starts_from: tuple[Status, ...]
    act: Act
    done: str
    help: str
    shortcut: str | None = None


def each(act: Callable[[Context, Target, str], object]) -> Act:
    return lambda ctx, targets, reason: [act(ctx, target, reason) for target in targets]


APPROVE = Choice(
    "Approve",
    ("candidate",),
    review.approve,
    "Approved {}. The agent sees nothing new until the draft is released.",
    "Adds it to the draft of the next version.",
    "A",
)
# Without a key, since one slip would reach the agent.
RELEASE = Choice(
    "Approve and release",
    ("candidate",),
    lambda ctx, targets, reason: review.approve(ctx, targets, reason, release=True),
    "Approved and released {}.",
    "Makes a new live version with only this change. The rest of the draft waits.",
)
REJECT = Choice(
    "Reject",
    ("candidate",),
    each(lifecycle.reject),
    "Rejected {}.",
    "You can read and restore it later, on its card.",
    "X",
)
REINSTATE = Choice(
    "Reinstate",
    ("suspended",),
    each(review.reinstate),
    "Reinstated {}.",
    "You have rechecked it, and it still holds.",
)
RETIRE = Choice(
    "Retire",
    ("approved", "suspended"),
    each(lifecycle.retire),
    "Retired {}. No version serves it any more.",
    "Stops it at once, in every version. A rollback does not bring it back.",
)
SUSPEND = Choice(
    "Suspend",
    ("approved",),
    each(lifecycle.suspend),
    "Suspended {}.",
    "Stops it at once, until someone has rechecked it.",
)
RESTORE = Choice(
    "Restore",
    ("retired", "rejected"),
    each(lifecycle.restore),
    "Restored {} to the review queue.",
    "Makes a new candidate, which needs approval again.",
)
CHOICES = (APPROVE, REJECT, RELEASE, REINSTATE, RETIRE, SUSPEND, RESTORE)


def ask_reason(key: str, hint: str = "Needed to retire, or to approve what is untested") -> None:
    st.text_input("Reason", key=f"{key} reason", placeholder=hint)


def show_choices(
    key: str,
    statuses: Collection[Status],
    targets: Callable[[], list[Target]],
    choices: Sequence[Choice] = CHOICES,
    *,
    noun: str = "experience",
    keys: bool = False,
) -> None:
    """Show the decision buttons that apply to these statuses.

    Call it inside a form that has called `ask_reason`.
    """

    def click(choice: Choice) -> None:
        st.session_state[_CLICKED] = (choice, targets(), st.session_state[f"{key} reason"], noun)

    with st.container(horizontal=True, gap="xsmall"):
        for choice in choices:
            if set(choice.starts_from) & set(statuses):
                st.form_submit_button(
                    choice.label,
                    choice.help,
                    click,
                    [choice],
                    key=f"{key} {choice.label}",
                    type="primary" if choice.label == APPROVE.label else "secondary",
                    disabled=locked(),
                    shortcut=choice.shortcut if keys else None,
                )


def carry_out_click() -> None:
    """Carry out the decision that was clicked, if any.

    Call it before the page reads anything, so that the page shows the result.
    """
    # Always there, so that a refusal does not move the rest of the page down by one place.
    refusal = st.container()
    if not (clicked := st.session_state.pop(_CLICKED, None)):
        return
    choice, targets, reason, noun = clicked

    def act(ctx: Context) -> str:
        if not targets:
            raise InvalidError(f"Tick at least one {noun} first.")
        choice.act(ctx, targets, reason)
        done: str = choice.done.format(counted(len(targets), noun))
        return done + _sent_for_recheck(ctx, targets) if choice.label == RETIRE.label else done

    with refusal:
        if attempt(act, str):
            st.rerun()


def _sent_for_recheck(ctx: Context, retired: Sequence[Target]) -> str:
    titles = {one.id: f"“{one.title}”" for target in retired for one in lineage.dependents(ctx, target.id)}
    return f" Sent for recheck: {', '.join(titles.values())}." if titles else ""
