"""A prompt edit: one passage of the version's prompt replaced, or one added at its end."""

from difflib import unified_diff
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from core.base.text import opening
from core.proposals.experiences import LONGEST_TEXT, Experience, Note, Scoped, Text
from core.runs.redaction import Redactor

_Passage = Annotated[str, Field(max_length=LONGEST_TEXT)]
_TITLE_LENGTH = 80
_TYPED = ("new", "trigger_condition", "issue", "limits", "recheck_when")
_NARROWING = ("tenant", "task_type", "user", "stage", "features", "examples")


class PromptEdit(Scoped):
    """It is applied as the prompt is served, so retiring it takes it out of every version at once.

    With no `old`, `new` is added at the end. With no `new`, `old` is removed. The agent sees nothing else.
    """

    kind = "prompt edit"

    old: _Passage = ""
    new: _Passage = ""
    trigger_condition: Text = "Every task."
    mandatory: bool = True
    issue: Note = ""
    recheck_when: Note = ""

    @model_validator(mode="after")
    def _changes_everyones_prompt(self) -> Self:
        if self.old.strip() == self.new.strip():
            raise ValueError("The old and the new passage are the same.")
        if not self.mandatory or any(getattr(self, name) for name in _NARROWING):
            raise ValueError("A prompt edit holds for every task. For some of them, write an experience.")
        return self

    @property
    def title(self) -> str:
        return opening(self.new if self.new.strip() else f"Remove: {self.old}", _TITLE_LENGTH)

    @property
    def growth(self) -> int:
        """The characters that it adds to the prompt."""
        return max(len(self.new) - len(self.old), 0)

    def as_advice(self) -> Experience:
        """The edit as a mandatory experience, so that it is logged, listed and measured like one."""
        advice = self.new if self.new.strip() else self.title
        return Experience(advice=advice, **self.model_dump(include=set(Scoped.model_fields)))

    def misfit(self, prompt: str) -> str | None:
        """Why it cannot be applied to this prompt, if it cannot."""
        if not prompt:
            return "The version has no prompt to edit."
        if self.old and (found := prompt.count(self.old)) != 1:
            return f"The passage that it replaces is {'more than once' if found else 'not'} in the prompt."
        return None

    def applied_to(self, prompt: str) -> str:
        if self.misfit(prompt):
            return prompt
        return prompt.replace(self.old, self.new) if self.old else f"{prompt.rstrip()}\n\n{self.new}"

    def diff(self, prompt: str) -> list[str]:
        """The hunks of a unified diff of the prompt. If it does not fit, they are of its passage alone."""
        before, after = (self.old, self.new) if self.misfit(prompt) else (prompt, self.applied_to(prompt))
        return [*unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm="")][2:]

    def redacted(self, redactor: Redactor) -> Self:
        fields: dict[str, Any] = self.model_dump(mode="json")
        return self.parse(fields | {name: redactor.value(fields[name]) for name in _TYPED})
