"""One difference between two policies: pending in the draft, or between two versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from core.base.text import counted, digest
from core.policies.model import SETTING, Policy

_NAMED_IN_SUMMARY = 4


@dataclass(frozen=True, slots=True)
class Member:
    """A revision of a proposal, as a version or the draft holds it."""

    revision_key: int
    proposal_key: int
    proposal_id: str
    kind: str
    number: int
    status: str
    title: str
    untested: bool = False
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to the prompt, the tools or one setting. `id` is the name of that part."""

    id: str
    before: Any
    after: Any

    @property
    def name(self) -> str:
        return self.id.removeprefix(SETTING)


@dataclass(frozen=True, slots=True)
class Swap:
    """A proposal that comes in, goes out, or changes its revision."""

    before: Member | None
    after: Member | None

    @property
    def member(self) -> Member:
        member = self.after or self.before
        assert member is not None
        return member

    @property
    def id(self) -> str:
        return revision_change(self.member.revision_key)


@dataclass(frozen=True)
class Changes:
    edits: list[Edit]
    swaps: list[Swap]

    def __len__(self) -> int:
        return len(self.edits) + len(self.swaps)

    @property
    def ids(self) -> list[str]:
        return [edit.id for edit in self.edits] + [swap.id for swap in self.swaps]

    def split_by(self, others: "Changes") -> tuple["Changes", "Changes"]:
        """Those of these changes that the others make too, and the rest."""
        values = {edit.id: digest(edit.after) for edit in others.edits}
        shared = {edit.id for edit in self.edits if values.get(edit.id) == digest(edit.after)}
        shared |= {swap.id for swap in others.swaps}
        return self._only(shared), self._only({*self.ids} - shared)

    def _only(self, ids: set[str]) -> "Changes":
        return Changes(
            [one for one in self.edits if one.id in ids], [one for one in self.swaps if one.id in ids]
        )

    def __str__(self) -> str:
        """The changes in a few words, such as "prompt, top_k, 2 experiences"."""
        names = [edit.name for edit in self.edits[:_NAMED_IN_SUMMARY]]
        if more := self.edits[_NAMED_IN_SUMMARY:]:
            names.append(counted(len(more), "more setting"))
        kinds = [swap.member.kind for swap in self.swaps]
        return ", ".join(names + [counted(kinds.count(kind), kind) for kind in sorted(set(kinds))])


def revision_change(revision_key: int) -> str:
    """The id of the change that brings a revision in."""
    return f"revision:{revision_key}"


def edits_between(before: Policy, after: Policy) -> list[Edit]:
    old, new = before.parts(), after.parts()
    # Compared as JSON, where true is not 1.
    changed = [part for part in old | new if digest(old.get(part)) != digest(new.get(part))]
    return [Edit(part, old.get(part), new.get(part)) for part in changed]


def swaps_between(before: Sequence[Member], after: Sequence[Member]) -> list[Swap]:
    old, new = ({member.proposal_key: member for member in side} for side in (before, after))
    swaps = (Swap(old.get(key), new.get(key)) for key in old | new)
    return [s for s in swaps if not (s.before and s.after and s.before.number == s.after.number)]
