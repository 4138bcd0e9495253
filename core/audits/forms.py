"""What a reviewer is asked about a run."""

from collections.abc import Sequence

from pydantic import BaseModel

from core.base.errors import InvalidError
from core.base.workspace import Context
from core.scoring.rubrics import Level, Reference, RubricVersion, get_rubric
from core.scoring.scales import SUCCESS, Scale, dimensions, primary_dimension, scale_of
from db.tables.audits import AuditItemRow, AuditRow


class Question(BaseModel, frozen=True):
    dimension: str
    scale: Scale
    text: str = ""
    levels: list[Level] = []


class Form(BaseModel, frozen=True):
    questions: list[Question]
    # The rubric version's label, and its key. Both are empty for dimensions chosen at the draw.
    rubric: str | None = None
    rubric_key: int | None = None

    def asks(self, dimension: str) -> bool:
        return any(one.dimension.casefold() == dimension.casefold() for one in self.questions)

    def check(self, dimension: str, value: float | None) -> None:
        scale = next((one.scale for one in self.questions if one.dimension == dimension), None)
        if scale is None:
            raise InvalidError(f"This audit does not ask about {dimension}.")
        if value is not None and not scale.holds(value):
            raise InvalidError(f"{value:g} is off the scale of {dimension}, which is {scale}.")


def forms_of(audit: AuditRow) -> list[Form]:
    return [Form.model_validate(form) for form in audit.forms]


def form_of(audit: AuditRow, item: AuditItemRow) -> Form:
    return Form.model_validate(audit.forms[item.form])


def references(ctx: Context, form: Form) -> list[Reference]:
    """The documents of the rubric version that the form was made from."""
    return [] if form.rubric_key is None else get_rubric(ctx, form.rubric_key).rubric.references


def dimension_choices(ctx: Context) -> list[str]:
    """The dimensions that an audit can ask about, the primary one first."""
    return list(dict.fromkeys([primary_dimension(ctx).name, *dimensions(ctx), SUCCESS]))


def rubric_form(version: RubricVersion) -> Form:
    questions = [
        Question(dimension=one.name, scale=one.scale, text=one.question, levels=one.levels)
        for one in version.rubric.dimensions
    ]
    return Form(questions=questions, rubric=version.label, rubric_key=version.key)


def plain_form(ctx: Context, chosen: Sequence[str]) -> Form:
    choices = dimension_choices(ctx)
    if unknown := [name for name in chosen if name not in choices]:
        raise InvalidError(f"This project has no dimension {unknown[0]}. It has {', '.join(choices)}.")
    wording = {SUCCESS: "Did the agent do what was asked?"}
    questions = [
        Question(dimension=name, scale=scale_of(ctx, name), text=wording.get(name, ""))
        for name in chosen or choices[:1]
    ]
    return Form(questions=questions)
