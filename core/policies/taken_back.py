"""Changes that were rolled back. Nothing proposes them again unchanged, though a person may."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlmodel import col, select

from core.base.text import digest
from core.base.workspace import Context
from core.policies import versions
from core.policies.changes import Changes
from db.bulk import chunks
from db.tables.proposals import RevisionRow

# Tasks that a proposal was learned from are its evidence, and do not make it another change.
_NOT_THE_CHANGE = {"examples", "issue"}


@dataclass(frozen=True)
class TakenBack:
    """The changes that were rolled back.

    Each look-up gives the label of the version that was rolled back with that change, or None.
    """

    edits: Mapping[str, str]
    revisions: Mapping[int, str]
    contents: Mapping[str, str]

    def edit(self, part: str, value: Any) -> str | None:
        """The rolled-back version that set a part to this value. `part` is named as in `Policy.parts`."""
        return self.edits.get(digest([part, value]))

    def content(self, content: Mapping[str, Any]) -> str | None:
        return self.contents.get(_fingerprint(content))

    def among(self, changes: Changes) -> dict[str, str]:
        """The rolled-back version for each of these changes that has one, by the id of the change."""
        found = {edit.id: self.edit(edit.id, edit.after) for edit in changes.edits}
        found |= {swap.id: self.revisions.get(swap.member.revision_key) for swap in changes.swaps}
        return {change: label for change, label in found.items() if label}


def taken_back(ctx: Context) -> TakenBack:
    edits: dict[str, str] = {}
    revisions: dict[int, str] = {}
    for entry in reversed(versions.releases(ctx)):
        if entry.state == "rolled back":
            changes = versions.diff(ctx, entry.parent, entry.label)
            edits |= {digest([edit.id, edit.after]): entry.label for edit in changes.edits}
            revisions |= {swap.after.revision_key: entry.label for swap in changes.swaps if swap.after}
    contents = {
        _fingerprint(content): revisions[key]
        for keys in chunks(revisions)
        for key, content in ctx.session.exec(
            select(RevisionRow.key, RevisionRow.content).where(col(RevisionRow.key).in_(keys))
        )
    }
    return TakenBack(edits, revisions, contents)


def _fingerprint(content: Mapping[str, Any]) -> str:
    return digest({name: value for name, value in content.items() if value and name not in _NOT_THE_CHANGE})
