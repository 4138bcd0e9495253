"""All the runs of a conversation, as one transcript."""

from markupsafe import Markup

from core.audits.blindness import note_shown
from core.base.figures import moment
from core.base.text import counted
from core.runs.conversation import MOST_TURNS, new_steps
from core.runs.tree import Node
from core.trajectories.run_review import open_conversation
from pages.trajectories import badges
from pages.trajectories.run_list import way_back
from pages.trajectories.surface import anchor, surface
from pages.widgets.session import access, reading
from pages.widgets.text import joined
from pages.widgets.trajectory.transcript import MOST_STEPS, room_for_each, transcript
from pages.widgets.trajectory.values import fold

_MOST_UNFOLDED = 4


def show_conversation(conversation_id: str) -> None:
    title = Markup('<div class="tj-title"><h1>Conversation {}</h1></div>').format(
        badges.short(conversation_id, 40)
    )
    surface(way_back() + title + conversation_transcript(conversation_id), "turns")


def conversation_transcript(conversation_id: str, current: str | None = None) -> Markup:
    with reading() as ctx:
        yardstick, turns = open_conversation(ctx, conversation_id, current)
    note_shown(access(), [listed.row.id for listed, _ in turns])
    added = new_steps([run for _, run in turns])
    most = MOST_STEPS // len(turns)
    room = room_for_each(sum(min(len(tree), most) for tree in added))
    drawn = [
        Markup(
            '<section class="tj-turn {}">'
            '<div class="tj-bar"><span>{}{}</span><time>{}</time></div>{}</section>'
        ).format(
            "tj-current" if run.id == current else "",
            anchor(f"Run {badges.short(run.id)}", run=run.id),
            joined([badges.outcome_badge(listed, yardstick), *map(badges.signal_badge, listed.signals)]),
            moment(listed.row.started_at),
            _turn(tree, room, most),
        )
        for (listed, run), tree in zip(turns, added, strict=True)
    ]
    size = counted(len(turns), "run") + (" of a longer conversation" if len(turns) == MOST_TURNS else "")
    return Markup('<div class="tj-column"><div class="vl-note">{}, oldest first</div>{}</div>').format(
        size, joined(drawn)
    )


def _turn(tree: list[Node], room: int, most: int) -> Markup:
    """One turn as a transcript.

    The steps between a question and its answer are folded, so that the conversation is easy to read.
    """
    work = tree[1:-1]
    if len(work) <= _MOST_UNFOLDED or any(node.step.kind == "message" for node in work):
        return transcript(tree, room, most)
    folded = fold(counted(len(work), "step"), transcript(work, room, most))
    return transcript(tree[:1]) + folded + transcript(tree[-1:])
