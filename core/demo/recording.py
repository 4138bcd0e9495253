"""A real model's replies, kept so that the demo needs no model."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from vetloop_sdk.agent import Prompt, Reply
from vetloop_sdk.attempts import LeftRecordError, current
from vetloop_sdk.examples.orders import SimulatedClock

FOLDER = Path(__file__).parents[2] / "assets" / "demo"
REPLIES = FOLDER / "replies.json"


class Recorded(BaseModel, frozen=True):
    reply: Reply
    seconds: float


class Recording(BaseModel):
    """A model's recorded replies, by the user message that each replies to."""

    model: str
    replies: dict[str, Recorded] = {}

    def reply_to(self, prompt: Prompt) -> Recorded | None:
        return self.replies.get(prompt.user)


@dataclass(frozen=True)
class RecordedModel:
    recording: Recording
    clock: SimulatedClock

    @property
    def name(self) -> str:
        return self.recording.model

    def complete(self, prompt: Prompt, /) -> Reply:
        if recorded := self.recording.reply_to(prompt):
            self.clock.sleep(recorded.seconds)
            return recorded.reply
        # Another processor may rank two close experiences the other way. No answer is made up for that.
        why = "The model was not asked this when the demo was recorded."
        if attempt := current():
            attempt.left_record = why
        raise LeftRecordError(why)
