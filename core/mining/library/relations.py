"""Telling whether two experiences that read alike say the same or the opposite."""

from typing import Literal

from core.base.workspace import Access
from core.guidance.matching import folded
from core.llm.failures import ModelError
from core.mining import questions
from core.mining.library.language import opposed, swaps_an_opposite
from core.proposals.experiences import Experience

_ANSWER_TOKENS = 200


def relation_of(
    access: Access, first: Experience, second: Experience
) -> Literal["duplicate", "contradiction", "different"] | None:
    """How they relate, or None if it takes a model to say and none answers. Call it outside a write."""
    triggers = first.trigger_condition, second.trigger_condition
    same_advice = folded(first.advice).rstrip(".。") == folded(second.advice).rstrip(".。")
    if same_advice and not (opposed(*triggers) or swaps_an_opposite(*triggers)):
        return "duplicate"
    both = "\n\n".join(
        f"{name}\nWhen: {one.trigger_condition}\nAdvice: {one.advice}"
        for name, one in (("A", first), ("B", second))
    )
    try:
        return questions.ask(
            access, questions.RELATION, both, questions.Relation, [], _ANSWER_TOKENS
        ).relation
    except ModelError:
        return None
