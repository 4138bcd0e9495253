"""What a model offers, and the reasons to refuse it."""

from typing import Literal

from pydantic import BaseModel

MOST_PATCHES = 3

Reason = Literal[
    "too many",
    "low confidence",
    "outside the allow-list",
    "protected file",
    "existing test",
    "no test",
    "does not apply",
    "too large",
    "does not parse",
    "dangerous",
    "private text",
    "tried before",
    "tests failed",
]


class Replacement(BaseModel, frozen=True):
    """Rather than a diff, whose line numbers models get wrong."""

    path: str
    find: str
    replace: str


class Offer(BaseModel, frozen=True):
    summary: str
    rationale: str
    confidence: float
    run_ids: list[str]
    edits: list[Replacement]
    test_path: str
    test_code: str


class Offers(BaseModel, frozen=True):
    patches: list[Offer]


class RefusedError(Exception):
    def __init__(self, reason: Reason, why: str) -> None:
        super().__init__(why)
        self.reason, self.why = reason, why
