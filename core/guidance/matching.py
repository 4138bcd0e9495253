"""The hard filters: whose task it is, and what it must say."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from core.base.text import as_text, digest, opening
from core.proposals.experiences import Experience, OptionalName
from core.proposals.model import Revision
from core.proposals.prompt_edits import PromptEdit
from core.proposals.skills import Skill

SCOPE = ("tenant", "task_type", "user", "stage")
_CALLER = ("tenant", "user", "stage")
_ADVICE_MATCHED = 200


class Task(BaseModel):
    """What an agent asks guidance for. It may send a whole run's fields, so other keys are ignored."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    task: str
    task_id: OptionalName = None
    task_type: OptionalName = None
    tenant: OptionalName = None
    user: OptionalName = None
    conversation_id: OptionalName = None
    run_id: OptionalName = None
    features: dict[str, Any] | None = None
    stage: OptionalName = None
    # A runner names these, and gets that arm's snapshot in place of a version.
    trial: int | None = None
    arm: Literal["baseline", "candidate"] | None = None

    @property
    def draw_unit(self) -> str:
        """A fingerprint that all the calls of one conversation, or else of one run, have in common."""
        return digest(self.conversation_id or self.run_id or self.task_id or self.task)

    @cached_property
    def words(self) -> str:
        return folded(self.task)


@dataclass(frozen=True, slots=True)
class Entry:
    """A revision, ready to be matched. Of a skill or a prompt edit, `experience` is that as advice."""

    key: int
    id: str
    number: int
    experience: Experience
    keywords: tuple[str, ...]
    # What tasks are compared with, by fingerprint. The closest of them counts.
    texts: dict[str, str]
    skill: Skill | None = None
    untested: bool = False
    edit: PromptEdit | None = None

    @classmethod
    def of(cls, revision: Revision) -> Self:
        skill = Skill.model_validate(revision.content) if revision.kind == Skill.kind else None
        edit = PromptEdit.model_validate(revision.content) if revision.kind == PromptEdit.kind else None
        other = skill or edit
        experience = other.as_advice() if other else Experience.model_validate(revision.content)
        texts = {digest(text): text for text in (matched_text(experience), *experience.examples)}
        keywords = tuple(map(folded, experience.keywords))
        return cls(
            revision.key,
            revision.id,
            revision.number,
            experience,
            keywords,
            texts,
            skill,
            revision.untested,
            edit,
        )

    def similarity(self, by_text: Mapping[str, float]) -> float | None:
        return max((by_text[key] for key in self.texts if key in by_text), default=None)

    def out_of_scope(self, task: Task) -> str | None:
        """Why it is not for this task, if it is not."""
        for name in SCOPE:
            if getattr(self.experience, name) not in (None, getattr(task, name)):
                return f"It is only for the {name.replace('_', ' ')} {getattr(self.experience, name)}."
        given = task.features or {}
        for name, value in self.experience.features.items():
            if not _same(value, given.get(name)):
                return f"It needs the feature {name} = {as_text(value)}."
        return None

    def lasts_for(self, task: Task, stated: Mapping[str, Any]) -> bool:
        """Whether it holds for a later call of a conversation that it has matched.

        The task type, keywords and features say what the conversation is about, and "yes" shows none of them.
        So only who asks is checked again, and the features that the caller has `stated` itself.
        """
        wanted = self.experience
        return all(getattr(wanted, name) in (None, getattr(task, name)) for name in _CALLER) and all(
            _same(value, stated[name]) for name, value in wanted.features.items() if name in stated
        )

    def unfit_for(self, task: Task, similarity: float, threshold: float) -> str | None:
        """The first filter that the task fails, in words."""
        if not self.triggered_by(task):
            missing = f"The task has none of its keywords: {', '.join(self.experience.keywords)}."
            return self.out_of_scope(task) or missing
        distant = similarity < threshold and not self.experience.mandatory
        return self.out_of_scope(task) or (too_distant(threshold) if distant else None)

    def triggered_by(self, task: Task) -> bool:
        return not self.keywords or any(_mentions(task.words, keyword) for keyword in self.keywords)


def matched_text(experience: Experience) -> str:
    """The text of an experience that tasks are compared with.

    The trigger says when, so it counts twice. The advice's opening helps where the trigger is vague.
    """
    trigger = experience.trigger_condition
    return "\n".join([trigger, trigger, opening(experience.advice, _ADVICE_MATCHED)])


def too_distant(threshold: float) -> str:
    return f"It is less similar than the threshold of {threshold:.2f}."


def folded(text: str) -> str:
    """The text in a form that ignores case, full-width forms and line breaks."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _mentions(words: str, keyword: str) -> bool:
    """Whether the words hold the keyword.

    A Latin keyword must begin a word: "tax" is in "taxes", but not in "syntax".
    """
    if keyword not in words:
        return False
    at_start = "(?<![a-z0-9])" if re.match("[a-z0-9]", keyword) else ""
    return re.search(at_start + re.escape(keyword), words) is not None


def _same(wanted: object, given: object) -> bool:
    """Whether a feature has the wanted value.

    A form cannot tell 3 from "3", so neither does this. True is not 1, though.
    """
    if isinstance(wanted, str) or isinstance(given, str):
        return isinstance(given, str | int | float) and as_text(wanted) == as_text(given)
    return wanted == given and isinstance(wanted, bool) == isinstance(given, bool)
