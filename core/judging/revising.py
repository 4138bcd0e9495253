"""Having a model draft a better judge from the runs on which people disagreed with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, create_model

from core.base.workspace import Access
from core.judging.judges import Example, Judge
from core.judging.prompt import FENCE_RULE, describe
from core.judging.transcript import fenced, transcript
from core.llm.failures import ModelError
from core.llm.gateway import Message, ask
from core.runs.model import Run
from core.runs.redaction import Redactor
from core.scoring.rubrics import Rubric, RubricDimension, make_rubric

Kind = Literal["wording", "examples"]

STAGE = "improving the judge"
CASE_TOKENS = 700
ANSWER_TOKENS = 1500
_MOST_EXAMPLES = 3
_ASKED: dict[str, str] = {
    "wording": "Rewrite the question and each level's description so that a judge who follows them would "
    "score as people do. Keep what each level stands for, and keep the rubric's language. "
    "State general rules: quote no run and name no customer.",
    "examples": f"Pick up to {_MOST_EXAMPLES} cases, by number, that would best teach the judge as worked "
    "examples. Prefer clear cases with different lessons.",
}


@dataclass(frozen=True)
class Disagreement:
    run: Run
    human: float
    human_reason: str
    judged: float
    judge_reason: str


class Revision(BaseModel, frozen=True):
    """Either new wording for a dimension, or examples for it. It never changes the scale."""

    diagnosis: str = ""
    question: str = ""
    descriptions: list[str] = []
    examples: list[Example] = []

    def reworded(self, rubric: Rubric, name: str) -> Rubric:
        fields = rubric.model_dump()
        for dimension in fields["dimensions"]:
            if dimension["name"] == name and self.question:
                dimension["question"] = self.question
                for level, description in zip(dimension["levels"], self.descriptions, strict=True):
                    level["description"] = description
        return make_rubric(fields)

    def applied(self, judge: Judge, name: str) -> Judge:
        if self.question:
            return replace(
                judge, rubric=replace(judge.rubric, rubric=self.reworded(judge.rubric.rubric, name))
            )
        examples = [*(one for one in judge.examples if one.dimension != name), *self.examples]
        order = [dimension.name for dimension in judge.rubric.rubric.dimensions]
        return replace(judge, examples=tuple(sorted(examples, key=lambda one: order.index(one.dimension))))


def write_revision(
    access: Access, dimension: RubricDimension, kind: str, cases: Sequence[Disagreement], redactor: Redactor
) -> Revision:
    system = (
        f"A model scores an AI agent's runs by a rubric, and people scored the cases below differently. "
        f"{FENCE_RULE}\n\n{describe(dimension)}\n\nAnswer in JSON. First give a diagnosis: in two or three "
        f"sentences, what people see that the judge does not. {_ASKED[kind]}"
    )
    shown = "\n\n".join(_case(number, case) for number, case in enumerate(cases, 1))
    said = ask(
        access,
        STAGE,
        "strong",
        [Message("system", system), Message("user", shown)],
        _shape(dimension, kind, len(cases)),
        redact=redactor.text,
        run_ids=[str(case.run.id) for case in cases],
        max_tokens=ANSWER_TOKENS,
    ).value.model_dump()
    diagnosis = redactor.text(said["diagnosis"])
    if kind == "examples":
        picked = [cases[number - 1] for number in dict.fromkeys(said["cases"])][:_MOST_EXAMPLES]
        if not picked:
            raise ModelError("refusal", "The model found no case worth an example. Try new wording instead.")
        examples = [Example(run_id=one.run.id, dimension=dimension.name, value=one.human) for one in picked]
        return Revision(diagnosis=diagnosis, examples=examples)
    written = [said["question"], *(said[f"level_{level}"] for level in dimension.scale.levels)]
    question, *descriptions = (redactor.text(text).strip() for text in written)
    if not (question and all(descriptions)):
        raise ModelError("refusal", "The model left part of the rubric empty. Try examples instead.")
    return Revision(diagnosis=diagnosis, question=question, descriptions=descriptions)


def _case(number: int, case: Disagreement) -> str:
    reasons = f"The judge's reason: {case.judge_reason}\nPeople's reason: {case.human_reason or 'none given'}"
    record = fenced(f"{transcript(case.run, CASE_TOKENS)}\n\n{reasons}")
    return f"Case {number}. The judge gave {case.judged:g} and people gave {case.human:g}.\n{record}"


def _shape(dimension: RubricDimension, kind: str, cases: int) -> type[BaseModel]:
    fields: dict[str, Any] = {"diagnosis": (str, ...)}
    if kind == "examples":
        numbers: Any = Literal[tuple(range(1, cases + 1))]
        fields["cases"] = (list[numbers], ...)
    else:
        fields |= dict.fromkeys(["question", *(f"level_{n}" for n in dimension.scale.levels)], (str, ...))
    return create_model("Revision", **fields)
