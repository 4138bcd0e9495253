import pytest
from pydantic import ValidationError

from core.policies.rollouts.plan import Plan
from core.proposals.skills import Skill
from core.scoring.rubrics import Rubric
from pages.widgets.refusals import in_words

LEVELS = [{"value": 1, "description": ""}, {"value": 2, "description": "Right"}]
RUBRIC = {
    "name": "r",
    "primary": "d",
    "dimensions": [{"name": "d", "question": "q", "pass_mark": 2, "levels": LEVELS}],
}
SKILL = {"name": "s", "trigger_condition": "t", "steps": [{"instruction": "i"}]}
LABELS = {"tolerance": "Loss (%)", "error_limit": "Errors (%)", "least_runs": "Runs"}


@pytest.mark.parametrize(
    ("shape", "fields", "said"),
    [
        (Plan, {"tolerance": 0.25}, "“Loss (%)” must be at most 20."),
        (Plan, {"error_limit": None}, "“Errors (%)” cannot be empty."),
        (Plan, {"least_runs": 10**7}, "“Runs” must be at most 1,000,000."),
        (Plan, {"shares": [0.5, 0.1]}, "“Shares”: give 1 to 10 stages, each larger than the one before."),
        (Rubric, RUBRIC, "“Dimension 1, Level 1, Description” cannot be empty."),
        (Skill, SKILL | {"checks": [{"kind": None}]}, "“Check 1, Kind” cannot be empty."),
    ],
)
def test_a_field_is_named_by_its_label_and_in_its_unit(shape, fields, said):
    with pytest.raises(ValidationError) as refused:
        shape.model_validate(fields)
    assert in_words(refused.value, LABELS) == said
