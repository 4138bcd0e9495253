"""The draft, the versions and their comparison."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel

from api.routing import Reader, Reviewer, Router
from core.policies import comparison, draft, report, versions
from core.policies.draft import PolicyEdit
from core.policies.readouts import DraftReadout, Live, VersionReadout
from core.policies.report import ComparisonReadout
from core.policies.versions import Listed

router = Router(tags=["versions"])


class DraftEdit(PolicyEdit):
    """Changes to the draft. With `stamp`, they are refused if the draft has changed since it was read."""

    stamp: str | None = None


class Discard(BaseModel, extra="forbid"):
    """The ids of the draft's changes to drop."""

    changes: list[str]
    stamp: str | None = None


class Release(BaseModel, extra="forbid"):
    """A release of all changes, or some by id. The stamp is required, so that nobody releases unread ones."""

    reason: str
    stamp: str
    changes: list[str] | None = None
    label: str | None = None


class Rollback(BaseModel, extra="forbid"):
    """Why to roll back, and to which version if not the one before.

    With the version's `stamp`, it is refused if someone has changed what is served since that was read.
    """

    reason: str
    to: str | None = None
    stamp: str | None = None


@router.get("/draft")
def get_draft(caller: Reader) -> DraftReadout:
    """Read the pending changes over the live version."""
    with caller.read() as ctx:
        return DraftReadout.of(draft.read(ctx))


@router.patch("/draft")
def edit_draft(caller: Reviewer, edit: DraftEdit) -> DraftReadout:
    """Change the draft's prompt, settings or tools.

    Only the settings that are named change, and null resets one. `tools` is a list of allowed names, or null
    to allow all. Send the `stamp` of the draft that you read, to get 409 if it has changed.
    """
    with caller.write() as ctx:
        return DraftReadout.of(draft.edit(ctx, edit, seen=edit.stamp))


@router.post("/draft/discard")
def discard_changes(caller: Reviewer, wanted: Discard) -> DraftReadout:
    """Drop changes from the draft."""
    with caller.write() as ctx:
        draft.discard(ctx, wanted.changes, seen=wanted.stamp)
        return DraftReadout.of(draft.read(ctx))


@router.post("/draft/release")
def release_draft(caller: Reviewer, wanted: Release) -> Live:
    """Release the draft as a version, for all traffic.

    `stamp` is that of the draft that you read. The label defaults to the next of v1, v2 and so on, and one
    that a version or a run already has is refused.
    """
    with caller.write() as ctx:
        made = draft.release(ctx, wanted.reason, only=wanted.changes, label=wanted.label, seen=wanted.stamp)
    return Live.of(made)


@router.get("/versions")
def list_versions(caller: Reader) -> list[Listed]:
    """List the released versions and the labels on runs, newest first."""
    with caller.read() as ctx:
        return versions.listing(ctx)


@router.get("/versions/{label:path}")
def get_version(caller: Reader, label: str, against: str | None = None) -> VersionReadout:
    """Read a version and what it changed.

    The changes are relative to `against`, or else to the version that it replaced.
    """
    with caller.read() as ctx:
        return VersionReadout.read(ctx, label, against)


@router.post("/versions/{label:path}/rollback")
def roll_back(caller: Reviewer, label: str, wanted: Rollback) -> Live:
    """Roll back a version that is live or rolling out."""
    with caller.write() as ctx:
        return Live.of(versions.roll_back(ctx, label, wanted.reason, to=wanted.to, seen=wanted.stamp))


@router.get("/compare")
def compare_versions(
    caller: Reader,
    a: str,
    b: str,
    dimension: str | None = None,
    source: str | None = None,
    latest: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> ComparisonReadout:
    """Say whether version B is better or worse than version A.

    `difference` is B minus A. When runs are paired, it covers only the shared tasks, whose number is `pairs`.
    `gained` and `lost` count the tasks on which B scores higher and lower. The figures under `a` and `b`
    cover all of that version's scored runs. `unit` says whether runs or conversations are counted.
    `source=judge` also accepts an untrusted judge, with a `warning`. An unknown figure is null.
    """
    with caller.read() as ctx:
        return report.as_json(
            comparison.compare(ctx, a, b, dimension=dimension, source=source, latest=latest)
        )
