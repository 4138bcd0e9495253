"""A task type and features for tasks that come without, by the same rules at import and at guidance time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, StringConstraints, model_validator

from core.base.sections import Section
from core.base.text import listed

Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
# The request comes early in a long task, and the rules run on every arrival.
READ_LENGTH = 4000


@dataclass(frozen=True)
class Traits:
    task_type: str | None
    features: dict[str, Any]


class FeatureRule(BaseModel, frozen=True):
    """A rule by which a task that holds any of the keywords gets the task type, the feature, or both."""

    keywords: list[Word]
    task_type: Word | None = None
    feature: Word | None = None
    value: bool | Word = True

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.keywords or not (self.task_type or self.feature):
            raise ValueError("a rule needs keywords, and a task type or a feature")
        return self

    def as_cells(self) -> dict[str, str]:
        """The rule as a row of the table that people edit."""
        value = "" if self.value is True else "false" if self.value is False else self.value
        cells = {"task_type": self.task_type or "", "feature": self.feature or "", "value": value}
        return {"keywords": ", ".join(self.keywords)} | cells

    @staticmethod
    def fields_of_cells(cells: Mapping[str, str]) -> dict[str, Any]:
        value = cells["value"].strip()
        return {
            "keywords": listed(cells["keywords"]),
            "task_type": cells["task_type"].strip() or None,
            "feature": cells["feature"].strip() or None,
            "value": {"": True, "true": True, "false": False}.get(value.lower(), value),
        }

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        # From a word's start, which Chinese lacks: "refund" finds "refunded", but "pay" not "repay".
        starts = ("(?<![a-z0-9])" * word[0].isascii() + re.escape(word) for word in self.keywords)
        return re.compile("|".join(starts), re.IGNORECASE)


class TaskFeatures(Section):
    section = "task features"

    rules: list[FeatureRule] = []
    # If there are any, a model picks one of them for each task that no rule gave a type.
    model_task_types: list[Word] = []

    def by_rules(self, task: str, task_type: str | None, features: Mapping[str, Any] | None) -> Traits:
        """A task's type and features by the rules alone.

        What the task came with always stands, and after that the first rule that matches.
        """
        found = dict(features or {})
        for rule in self.rules:
            if rule.pattern.search(task, 0, READ_LENGTH):
                task_type = task_type or rule.task_type
                if rule.feature:
                    found.setdefault(rule.feature, rule.value)
        return Traits(task_type, found)
