"""Telling whether two experiences that read alike say the same or the opposite."""

from typing import Literal

from pydantic import BaseModel

from core.base.workspace import Access
from core.guidance.matching import folded
from core.llm.failures import ModelError
from core.mining.library.language import opposed, swaps_an_opposite
from core.mining.questions import DATA, Sentences, ask
from core.proposals.experiences import Experience

_ANSWER_TOKENS = 200
_QUESTION = f"""A and B are two pieces of advice for an agent, worded alike. Small words such as "not", \
"before" or "only" can reverse one.
reason: in one sentence, what an agent would do differently under A and under B, if anything.
relation: "duplicate" if it would do the same, "contradiction" if it cannot follow both, or else "different".
{DATA}"""


class Relation(BaseModel):
    reason: Sentences
    relation: Literal["duplicate", "contradiction", "different"]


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
        return ask(access, _QUESTION, both, Relation, [], _ANSWER_TOKENS).value.relation
    except ModelError:
        return None
