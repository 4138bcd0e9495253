"""What a given task would be handed, and why each near miss was left out."""

import re

import streamlit as st

from core.base.errors import VetloopError
from core.base.figures import number
from core.base.text import counted
from core.guidance.explaining import Explanation, Match, explain
from core.guidance.matching import SCOPE, Task
from core.proposals.experiences import read_features
from pages.widgets import text
from pages.widgets.review import labels
from pages.widgets.review.evidence import proposal_link
from pages.widgets.session import access


def show_retrieval() -> None:
    task = st.text_input(
        "Task", key="task", bind="query-params", placeholder="Type a task as a user would, and press Enter"
    )
    *columns, stating, last = st.columns(len(SCOPE) + 2)
    scope = {
        name: column.text_input(
            labels.FIELDS[name], key=name, bind="query-params", max_chars=500, placeholder="None"
        ).strip()
        for name, column in zip(SCOPE, columns, strict=True)
    }
    features = stating.text_input(
        "Features", key="features", bind="query-params", placeholder="name = value; …"
    )
    scope["conversation_id"] = last.text_input(
        "Conversation",
        key="conversation",
        bind="query-params",
        max_chars=500,
        placeholder="None",
        help="The id of a real conversation, to try the task as its next turn.",
    ).strip()
    if not task.strip():
        text.note("This asks the live version, as your agent would. It is not logged as a call.")
        return
    try:
        with st.spinner("Retrieving"):
            found = explain(
                access(), Task(task=task, features=read_features(re.sub("[;；]", "\n", features)), **scope)
            )
    except VetloopError as error:
        text.answer("This cannot be tried", str(error), "bad")
    else:
        _show(found)


def _show(found: Explanation) -> None:
    if found.warning:
        text.answer("The embedder does not work", found.warning, "bad")
    if found.version is None:
        text.answer(
            "No version is live, so the agent gets nothing", "Approve an experience and release it.", "warn"
        )
    else:
        headline = f"{found.version} would serve {counted(len(found.served), 'experience')}"
        detail = f"An experience needs a similarity of {number(found.threshold)}, unless it is mandatory"
        detail += " or kept from an earlier turn." if any(one.kept for one in found.served) else "."
        text.answer(headline, detail, "good" if found.served else "muted")
    if found.served:
        text.table(["Served", "Similarity"], map(_row, found.served), widths=["45%"])
    if found.near_misses:
        rows = ([*_row(match), match.why_not] for match in found.near_misses)
        text.table(["Near miss", "Similarity", "Why it was left out"], rows, widths=["45%", "7rem"])
    if found.text:
        text.heading("The text for the agent's prompt")
        st.code(found.text, language=None, wrap_lines=True)


def _row(match: Match) -> list[object]:
    unranked = "Kept from an earlier turn" if match.kept else "Mandatory"
    similarity = unranked if match.similarity is None else number(match.similarity)
    revision = f" (revision {match.revision})" if match.revision > 1 else ""
    return [proposal_link(match) + revision, similarity]
