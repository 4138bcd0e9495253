"""All the runs of a conversation, as one transcript."""

import streamlit as st
from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import moment
from core.base.text import counted, opening
from core.runs.conversation import MOST_TURNS, new_steps
from core.runs.tree import Node
from core.trajectories.conversation_review import OpenConversation, Turn
from pages.trajectories import badges
from pages.trajectories.run_list import way_back
from pages.trajectories.scores import list_scores
from pages.trajectories.surface import anchor, surface
from pages.widgets import links, text
from pages.widgets.session import access
from pages.widgets.text import joined
from pages.widgets.trajectory.transcript import MOST_STEPS, room_for_each, transcript
from pages.widgets.trajectory.values import fold

_MOST_UNFOLDED = 4
_LONGEST_COMMENT = 2000
_TURN = Markup(
    '<section class="tj-turn {}"><div class="tj-bar"><span>{}{}</span><time>{}</time></div>{}{}</section>'
)
_SAID = Markup('<div class="vl-note tj-why">{}{}</div>')


def show_unjoined(opened: OpenConversation) -> None:
    """A conversation that has no record of its own: it is going on, or the project counts runs."""
    title = Markup('<div class="tj-title"><h1>Conversation {}</h1></div>').format(badges.short(opened.id, 40))
    surface(way_back() + title, "conversation")
    reading_column, side = st.columns([77, 23])
    with reading_column:
        show_turns(opened)
    with side:
        list_scores(opened.scores, opened.dimensions, opened.yardstick, "Scores of the conversation")
        if opened.counting.unit == "run":
            settings = links.anchor("Count conversations", "settings", view="Conversations")
            text.note(joined([settings, " to judge, audit and mine them whole."]))


def show_turns(opened: OpenConversation, current: str | None = None) -> None:
    turns = opened.turns
    note_shown(access(), [turn.listed.row.id for turn in turns])
    added = new_steps([turn.run for turn in turns])
    most = MOST_STEPS // len(turns)
    room = room_for_each(sum(min(len(tree), most) for tree in added))
    drawn = [
        _TURN.format(
            "tj-current" if turn.run.id == current else "",
            anchor(f"Run {badges.short(turn.run.id)}", run=turn.run.id),
            _labels(turn, opened),
            moment(turn.listed.row.started_at),
            _turn(tree, room, most),
            joined(
                _SAID.format(badges.feedback_badge(kind), opening(words, _LONGEST_COMMENT))
                for kind, words in turn.feedback
            ),
        )
        for turn, tree in zip(turns, added, strict=True)
    ]
    size = counted(len(turns), "run") + (" of a longer conversation" if len(turns) == MOST_TURNS else "")
    note = f"{size}, oldest first."
    if opened.going_on:
        quiet = counted(opened.counting.quiet_minutes, "minute")
        note += f" It is still going on, and ends after {quiet} without a turn."
    surface(
        Markup('<div class="tj-column"><div class="vl-note">{}</div>{}</div>').format(note, joined(drawn)),
        "turns",
    )


def _labels(turn: Turn, opened: OpenConversation) -> Markup:
    """A turn's outcome and signals. Most turns have no outcome of their own, which needs no badge."""
    listed = turn.listed
    outcome = [badges.outcome_badge(listed, opened.yardstick)] * (listed.verdict != "unscored")
    return joined([*outcome, *map(badges.signal_badge, listed.signals)])


def _turn(tree: list[Node], room: int, most: int) -> Markup:
    """One turn as a transcript.

    The steps between a question and its answer are folded, so that the conversation is easy to read.
    """
    work = tree[1:-1]
    if len(work) <= _MOST_UNFOLDED or any(node.step.kind == "message" for node in work):
        return transcript(tree, room, most)
    folded = fold(counted(len(work), "step"), transcript(work, room, most))
    return transcript(tree[:1]) + folded + transcript(tree[-1:])
