"""A patch: a change to the agent's code. It goes to a branch, and never into the draft or guidance."""

from typing import Annotated, Self

from pydantic import Field

from core.base.text import opening
from core.proposals.experiences import Text
from core.proposals.model import Content, Revision
from core.runs.model import Name
from core.runs.redaction import Redactor

ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]

_TITLE_LENGTH = 72
_PROSE = ("summary", "rationale", "analysis", "test_command", "test_output")


class Patch(Content):
    kind = "patch"

    summary: Text
    rationale: Text
    confidence: Annotated[float, Field(ge=0, le=1)]  # The model's own word.
    model: str
    # The version that it is meant to beat, and that version's figures as the model saw them.
    baseline: Name | None = None
    analysis: list[str] = []

    repository: str  # The folder's name, for people. A clone is recognised by having `base`.
    base: ObjectId
    diff: str
    # What `diff` makes of `base`, and what was tested. Nothing else is ever committed.
    tree: ObjectId

    test_path: str
    test_command: str
    test_output: str
    test_fails_without: bool

    @property
    def title(self) -> str:
        return opening(self.summary, _TITLE_LENGTH)

    def redacted(self, redactor: Redactor) -> Self:
        """A copy with its prose redacted.

        The diff must stay exact, so one that holds private text is refused before it gets here.
        """
        fields = self.model_dump()
        return self.parse(fields | {name: redactor.value(fields[name]) for name in _PROSE})


def version_label(revision: Revision) -> str:
    """What the runs of the patched agent carry. A restored patch starts afresh."""
    return revision.id if revision.number == 1 else f"{revision.id}-{revision.number}"
