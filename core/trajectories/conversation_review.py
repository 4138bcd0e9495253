"""One conversation, opened for review, whether it has ended or is still going on."""

from dataclasses import dataclass

from core.audits.blindness import hidden_runs
from core.base.workspace import Context
from core.runs.bodies import find_rows
from core.runs.model import Run
from core.runs.units import Counting, joined_id
from core.scoring.feedback import Feedback, RatingScales, feedback_on
from core.scoring.scales import Dimension
from core.trajectories.run_list import Listed, Yardstick
from core.trajectories.run_review import open_conversation, scorable, shown_scores
from db.tables.scoring import ScoreRow


@dataclass(frozen=True)
class Turn:
    listed: Listed
    run: Run
    # What customers gave it, each with their words.
    feedback: list[tuple[Feedback, str]]


@dataclass(frozen=True)
class OpenConversation:
    """A conversation's turns, and the scores that name it as a whole.

    `joined` is the id of its row, if the project counts conversations and it has ended at least once.
    """

    id: str
    turns: list[Turn]
    yardstick: Yardstick
    scores: list[ScoreRow]
    dimensions: dict[str, Dimension]
    joined: str | None
    going_on: bool
    counting: Counting


def review_conversation(ctx: Context, conversation_id: str, around: str | None = None) -> OpenConversation:
    yardstick, turns = open_conversation(ctx, conversation_id, around)
    scales = RatingScales(ctx)
    said = feedback_on(ctx, [listed.row.id for listed, _ in turns if listed.verdict != "hidden"])
    whole, counting, known = joined_id(conversation_id), Counting.load(ctx), scorable(ctx)
    stored = find_rows(ctx, [whole, conversation_id])
    # Until the turns are joined, a score that gave the conversation's id as a run's is filed under that.
    names = [whole] if conversation_id in stored else [whole, conversation_id]
    scores = [score for name in names for score in shown_scores(ctx, name, known)]
    return OpenConversation(
        conversation_id,
        [
            Turn(
                listed, run, [(scales.kind_of(one), one.reason or "") for one in said.get(listed.row.id, ())]
            )
            for listed, run in turns
        ],
        yardstick,
        [] if hidden_runs(ctx, [whole]) else scores,
        known,
        whole if whole in stored and counting.unit == "conversation" and not stored[whole].erased else None,
        any(listed.row.unjoined_since for listed, _ in turns),
        counting,
    )
