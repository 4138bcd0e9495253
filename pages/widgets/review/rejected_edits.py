"""The edits of a proposal that were rejected or replaced, to read and to restore."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.base.figures import moment
from core.proposals import lifecycle
from core.proposals.model import Proposal, Revision
from pages.widgets import text
from pages.widgets.session import decide, locked

_SHOWN = 10


def show_rejected_edits(proposal: Proposal, compare: Callable[[Revision, Revision], None]) -> None:
    """`compare` shows what the second revision changes from the first."""
    current = proposal.current
    if not (edits := [one for one in proposal.having("rejected") if one.content != current.content]):
        return
    text.heading("Rejected and replaced revisions")
    for one in reversed(edits[-_SHOWN:]):
        ended = f" on {moment(one.decided_at)} UTC" if one.decided_at else ""
        with st.expander(text.plain(f"Revision {one.number}, by {one.created_by}")):
            text.note(f"{one.decided_by} rejected or replaced it{ended}.")
            compare(current, one)
            replacing = " It replaces the candidate that is waiting." * (current.status == "candidate")
            if st.button(
                f"Restore revision {one.number}",
                f"restore {one.key} over {current.target}",
                f"Makes it a new candidate, which needs approval.{replacing}",
                disabled=locked(),
            ):
                restore = partial(lifecycle.restore, target=current.target, edit=one.number)
                decide(restore, f"Restored revision {one.number} to the review queue.")
    if len(edits) > _SHOWN:
        text.note(f"These are the latest {_SHOWN} of {len(edits):,}.")
