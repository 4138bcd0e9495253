"""What every kind of proposal shares: revisions, their statuses, and evidence."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from core.base.validation import validated
from core.runs.model import Name
from core.runs.redaction import Redactor

Status = Literal["candidate", "approved", "suspended", "retired", "rejected"]
# Those that are served, or may yet be.
IN_PLAY: tuple[Status, ...] = ("candidate", "approved", "suspended")


class Content(BaseModel):
    """What one revision says. A misspelt field is refused, since ignoring it could widen a scope."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
    kind: ClassVar[str]

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> Self:
        """The content that these fields give, validated. A field that is null counts as not given."""
        nulls = {name for name in cls.model_fields if fields.get(name) is None}
        return validated(cls, {name: value for name, value in fields.items() if name not in nulls})

    @property
    def title(self) -> str:
        """One short line, for lists, diffs and the history."""
        raise NotImplementedError

    def redacted(self, redactor: Redactor) -> Self:
        raise NotImplementedError


class Evidence(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """A run, or one step of it, that shows why the proposal is needed."""

    run_id: Name
    step: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _id_alone(cls, given: object) -> object:
        return {"run_id": given} if isinstance(given, str) else given


@dataclass(frozen=True)
class Target:
    """A proposal as the person deciding saw it. What is left as None is not checked."""

    id: str
    revision: int | None = None
    status: Status | None = None


@dataclass(frozen=True)
class Revision:
    key: int
    proposal_key: int
    id: str  # The proposal's.
    kind: str
    number: int
    status: Status
    title: str
    content: dict[str, Any]
    created_at: datetime
    created_by: str
    decided_at: datetime | None
    decided_by: str | None
    untested: bool = False  # It was approved without a passed trial.

    @property
    def target(self) -> Target:
        return Target(self.id, self.number, self.status)


@dataclass(frozen=True)
class Proposal:
    """All the revisions of one proposal, oldest first."""

    revisions: tuple[Revision, ...]

    def having(self, *statuses: Status) -> list[Revision]:
        return [revision for revision in self.revisions if revision.status in statuses]

    def original_of(self, revision: Revision) -> Revision:
        """The revision that first had this one's text, if that was rejected or retired. Else this one."""
        closed = self.having("rejected", "retired")
        same = (one for one in closed if one.number < revision.number and one.content == revision.content)
        return next(same, revision)

    @property
    def standing(self) -> list[Revision]:
        """The revisions that some version may serve, now or after a rollback or a recheck."""
        return self.having("approved", "suspended")

    @property
    def current(self) -> Revision:
        """What a reviewer sees and decides on. A rejected edit does not hide what it meant to replace."""
        return (self.having("candidate") or self.standing or self.having("retired") or self.revisions)[-1]
