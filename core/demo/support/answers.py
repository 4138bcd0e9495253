"""A large model's answers to mining's questions, kept so that the demo needs no model."""

from typing import Any

from pydantic import BaseModel

from core.base.text import digest
from core.demo.recording import FOLDER
from core.llm.failures import ModelError
from core.llm.gateway import Answer
from core.llm.replies import Shape
from core.mining.post_mortems.briefing import LIKE_SUCCESS

ANSWERS = FOLDER / "answers.json"


class RecordedAnswers(BaseModel):
    """The answers by a fingerprint of their question."""

    answers: dict[str, dict[str, Any]] = {}

    def __call__(self, question: str, data: str, shape: type[Shape], /) -> Answer[Shape]:
        if (answer := self.answers.get(fingerprint(question, data))) is None:
            raise ModelError("rejected", "The model was not asked this when the demo was recorded.")
        return Answer(shape.model_validate(answer), "recorded", cached=True)


def fingerprint(question: str, data: str) -> str:
    """It leaves out the like success, since another processor may rank two close ones the other way."""
    return digest([question, data.partition(LIKE_SUCCESS)[0]])
