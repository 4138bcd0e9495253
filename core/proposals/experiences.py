"""An experience: advice, when it applies, and for whom."""

import unicodedata
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    StrictBool,
    StringConstraints,
    model_validator,
)

from core.base.text import as_text, opening
from core.base.validation import named_values
from core.proposals.model import Content
from core.runs.model import Name
from core.runs.redaction import Redactor

Layer = Literal["result", "process", "assumption"]

LONGEST_TEXT = 4000
MOST_EXAMPLES = 20
_EXAMPLE_LENGTH = 300
_TITLE_LENGTH = 80
_TYPED = ("advice", "trigger_condition", "issue", "limits", "recheck_when", "keywords", "examples")


def _blank_as_none(value: object) -> object:
    return value.strip() or None if isinstance(value, str) else value


def _visible(text: str) -> str:
    if all(unicodedata.category(character)[0] in "CZ" for character in text):
        raise ValueError("must not be empty")
    return text


def _listed(texts: object) -> object:
    if not isinstance(texts, list | tuple):
        raise ValueError('give a list, such as ["refund", "invoice"]')
    return texts


Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_TEXT)]
Text = Annotated[Note, AfterValidator(_visible)]
Keyword = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100), AfterValidator(_visible)]
OptionalName = Annotated[Name | None, BeforeValidator(_blank_as_none)]
_Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Feature = StrictBool | _Whole | FiniteFloat | Annotated[Name, Field(strict=True)]


class Scoped(Content):
    """Content with a scope, which says when guidance serves it.

    A part of the scope that is left empty puts no limit on it.
    """

    trigger_condition: Text
    # The task must hold at least one of them.
    keywords: Annotated[tuple[Keyword, ...], Field(max_length=50), BeforeValidator(_listed)] = ()
    # Tasks that it is meant for. Retrieval matches against them, and the agent never sees them.
    examples: Annotated[tuple[Text, ...], Field(max_length=MOST_EXAMPLES), BeforeValidator(_listed)] = ()
    limits: Note = ""
    expires: Annotated[date | None, BeforeValidator(_blank_as_none)] = None
    mandatory: bool = False

    task_type: OptionalName = None
    features: Annotated[dict[Name, Feature], Field(max_length=50)] = {}
    tenant: OptionalName = None
    user: OptionalName = None
    stage: OptionalName = None

    @model_validator(mode="after")
    def _mandatory_means_always(self) -> Self:
        if self.mandatory and self.keywords:
            raise ValueError(
                f"A mandatory {self.kind} is served for every task in its scope, so it takes no keywords."
            )
        return self


class Experience(Scoped):
    kind = "experience"

    advice: Text
    layer: Layer = "process"
    issue: Note = ""
    recheck_when: Note = ""
    # The ids of mandatory experiences of the same scope, which a version that serves this one leaves out.
    replaces: Annotated[tuple[Name, ...], Field(max_length=50, exclude_if=lambda ids: not ids)] = ()

    @model_validator(mode="after")
    def _only_a_rule_replaces_rules(self) -> Self:
        if self.replaces and not self.mandatory:
            raise ValueError("Only a mandatory experience can replace others.")
        return self

    @property
    def title(self) -> str:
        return opening(self.advice, _TITLE_LENGTH)

    def redacted(self, redactor: Redactor) -> Self:
        fields: dict[str, Any] = self.model_dump(mode="json")
        return self.parse(fields | {name: redactor.value(fields[name]) for name in _TYPED})


def read_features(text: str, known: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Read features from lines of `name = value`. A value that reads as it did in `known` keeps its type."""
    features: dict[str, Any] = {}
    for name, value in named_values(text.splitlines(), "feature"):
        before = (known or {}).get(name)
        features[name] = before if as_text(before) == value else value
    return features


def as_example(task: str) -> str:
    """As much of a task as a mined proposal keeps among its examples."""
    return opening(task, _EXAMPLE_LENGTH)
