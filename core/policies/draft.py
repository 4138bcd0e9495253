"""The draft: pending changes over the live version, and their release as a new version."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import delete, insert, literal
from sqlmodel import col, func, select, update

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.text import digest, opening
from core.base.workspace import Context, checked_name
from core.policies import versions
from core.policies.changes import Changes, Member, Swap, edits_between, revision_change
from core.policies.joint_trials import mark_those_released_apart
from core.policies.model import PROMPT, SETTING, TOOLS, Policy
from core.policies.rollouts import store as rollouts
from core.policies.versions import APPROVED, RETIRED, Version
from core.runs.reasons import checked_reason
from db.bulk import chunks, insert_rows
from db.tables.policies import DraftRevisionRow, VersionMemberRow, VersionRow
from db.tables.proposals import ConfidenceRow, RevisionRow

_LONGEST_LABEL = 100
_MOVED = "Someone changed the draft or the live version since you read it. Look again, then repeat this."


@dataclass(frozen=True)
class Draft:
    """The pending changes over the live version. `policy` is the live one with the pending edits applied."""

    live: Version | None
    policy: Policy
    changes: Changes

    @property
    def live_policy(self) -> Policy:
        return self.live.policy if self.live else Policy()

    @property
    def stamp(self) -> str:
        """A fingerprint of what its reader saw.

        Passed back as `seen`, it refuses a request if that has changed.
        """
        return f"{self._policy_stamp}-{digest([self.live.key if self.live else None, self.changes.ids])}"

    @property
    def _policy_stamp(self) -> str:
        return digest(self.policy.model_dump())

    def require_unchanged(self, seen: str | None, *, policy_only: bool = False) -> None:
        if seen is None or seen == self.stamp:
            return
        if not (policy_only and seen.startswith(self._policy_stamp)):
            raise ConflictError(_MOVED, code="stale")


class PolicyEdit(BaseModel):
    """An edit of a policy's prompt, settings or tools.

    Only the given fields change. `tools=None` lifts the restriction; a setting of None is reset.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    # A factory keeps the default out of the schema, or a generated client would send it and wipe the prompt.
    prompt: str = Field(default_factory=str)
    settings: dict[str, Any] = {}
    tools: list[str] | None = None

    @classmethod
    def between(cls, before: Policy, after: Policy) -> Self:
        edits = edits_between(before, after)
        settings = {each.name: each.after for each in edits if each.id.startswith(SETTING)}
        return cls(settings=settings, **{each.id: each.after for each in edits if each.id in (PROMPT, TOOLS)})

    def parts(self) -> dict[str, Any]:
        given = self.model_dump(include={PROMPT, TOOLS} & self.model_fields_set)
        return given | {SETTING + name: value for name, value in self.settings.items()}


def read(ctx: Context) -> Draft:
    """The project's draft.

    A revision that was retired or suspended while it waited is no longer a pending change.
    """
    live = versions.live(ctx)
    base = live.policy if live else Policy()
    policy = base.with_parts(versions.pending_parts(ctx))
    waiting = (
        versions.member_query(ctx)
        .join(DraftRevisionRow, col(DraftRevisionRow.revision_key) == RevisionRow.key)
        .where(col(DraftRevisionRow.project_key) == ctx.project_key, col(RevisionRow.status) == APPROVED)
    )
    coming = sorted(versions.read_members(ctx, waiting), key=lambda member: member.revision_key)
    held = _held_by(ctx, live, coming)
    swaps = [Swap(held.get(member.proposal_key), member) for member in coming]
    return Draft(live, policy, Changes(edits_between(base, policy), swaps))


def edit(ctx: Context, wanted: PolicyEdit, *, seen: str | None = None) -> Draft:
    """Apply an edit to the draft's policy.

    An approval that came in since `seen` is no conflict, since an edit cannot overwrite it.
    """
    draft = read(ctx)
    draft.require_unchanged(seen, policy_only=True)
    policy = draft.policy.with_parts(wanted.parts())
    if made := Changes(edits_between(draft.policy, policy), []):
        versions.save_edits(ctx, draft.live_policy, policy)
        detail = {change.name: {"from": change.before, "to": change.after} for change in made.edits}
        history.record(ctx, "draft", "draft", "edited", f"Edited the draft: {made}", detail=detail)
    return read(ctx)


def add_revisions(ctx: Context, revision_keys: Iterable[int]) -> list[str]:
    """Put approved revisions into the draft, each in place of its proposal's earlier one.

    Returns the ids of the changes, which leave out what is live or rolling out.
    The caller writes the history.
    """
    keys = list(dict.fromkeys(revision_keys))
    found: list[Member] = []
    for chunk in chunks(keys):
        found += versions.read_members(ctx, versions.member_query(ctx).where(col(RevisionRow.key).in_(chunk)))
    if len(found) < len(keys):
        raise NotFoundError("This project has no such revision.")
    if unfit := next((member for member in found if member.status != APPROVED), None):
        name = f"Revision {unfit.number} of {unfit.proposal_id}"
        raise ConflictError(f"{name} is {unfit.status}. Only an approved revision can be released.")
    rollout = rollouts.running(ctx)
    serving = versions.live(ctx), versions.find(ctx, rollout.label) if rollout else None
    held = {one.revision_key for version in serving for one in _held_by(ctx, version, found).values()}
    latest = {member.proposal_key: member for member in sorted(found, key=lambda member: member.number)}
    coming = [member for member in latest.values() if member.revision_key not in held]
    _withdraw(ctx, coming)
    rows = [{"proposal_key": member.proposal_key, "revision_key": member.revision_key} for member in coming]
    insert_rows(ctx.session, DraftRevisionRow, [row | {"project_key": ctx.project_key} for row in rows])
    return [revision_change(member.revision_key) for member in coming]


def left_out(ctx: Context) -> list[Member]:
    """Each proposal's latest approved revision, where a discard or a rollback left it unserved."""
    query = versions.member_query(ctx).where(col(RevisionRow.status) == APPROVED)
    later = select(func.max(RevisionRow.key)).where(RevisionRow.status == APPROVED)
    rollout = rollouts.running(ctx)
    serving = [versions.live_key(ctx), rollout.version_key if rollout else None]
    held = select(VersionMemberRow.revision_key).where(col(VersionMemberRow.version_key).in_(serving))
    waiting = select(DraftRevisionRow.revision_key).where(DraftRevisionRow.project_key == ctx.project_key)
    key = col(RevisionRow.key)
    latest = later.group_by(col(RevisionRow.proposal_key)).correlate(None)
    return versions.read_members(ctx, query.where(key.in_(latest), key.not_in(held), key.not_in(waiting)))


def put_back(ctx: Context, revision_keys: Iterable[int]) -> None:
    """Return revisions that were left out to the draft."""
    if ids := add_revisions(ctx, revision_keys):
        _record(ctx, "added", "Put back into the draft", _chosen(read(ctx), ids))


def discard(ctx: Context, change_ids: Collection[str], *, seen: str | None = None) -> None:
    """Drop these changes from the draft. A discarded revision stays approved, and can be put back."""
    draft = read(ctx)
    draft.require_unchanged(seen)
    if dropped := _chosen(draft, change_ids):
        take_out(ctx, dropped)
        _record(ctx, "discarded", "Discarded from the draft", dropped)


def take_out(ctx: Context, changes: Changes) -> None:
    """Remove these changes from the draft. The caller writes the history."""
    draft = read(ctx)
    restored = draft.policy.with_parts({change.id: change.before for change in changes.edits})
    versions.save_edits(ctx, draft.live_policy, restored)
    _withdraw(ctx, [swap.member for swap in changes.swaps])


def return_changes(ctx: Context, changes: Changes) -> None:
    """Undo `take_out`, except where the draft has since got a newer change to the same thing."""
    draft = read(ctx)
    parts = {change.id: change.after for change in (*changes.edits, *draft.changes.edits)}
    versions.save_edits(ctx, draft.live_policy, draft.live_policy.with_parts(parts))
    newer = {swap.member.proposal_key for swap in draft.changes.swaps}
    approved = (swap.after for swap in changes.swaps if swap.after and swap.after.status == APPROVED)
    add_revisions(ctx, (member.revision_key for member in approved if member.proposal_key not in newer))


def release(
    ctx: Context,
    reason: str,
    *,
    only: Collection[str] | None = None,
    label: str | None = None,
    seen: str | None = None,
) -> Version:
    """Make a live version of all pending changes, or `only` of some. The rest stay in the draft."""
    replaced = versions.live_label(ctx)
    version, changes = make_version(ctx, reason, only=only, label=label, seen=seen)
    versions.switch(ctx, version)
    summary = f"Released {version.label}: {changes}"
    detail = {"replaces": replaced}
    history.record(ctx, "version", version.label, "released", summary, reason=version.reason, detail=detail)
    return version


def make_version(
    ctx: Context, reason: str, *, only: Collection[str] | None, label: str | None, seen: str | None
) -> tuple[Version, Changes]:
    """Store the draft's changes as a new version, and return both. Nobody is served it yet."""
    reason = checked_reason(ctx, reason)
    rollouts.require_none_running(ctx)
    draft = read(ctx)
    draft.require_unchanged(seen)
    changes = draft.changes if only is None else _chosen(draft, only)
    if not changes:
        raise InvalidError("There is nothing to release. Edit the draft or approve an experience first.")
    row = VersionRow(
        project_key=ctx.project_key,
        label=_checked_label(ctx, label) if label else next_label(ctx),
        policy=draft.live_policy.with_parts(
            {change.id: change.after for change in changes.edits}
        ).model_dump(),
        released_by=ctx.actor,
        reason=reason,
        parent_key=draft.live.key if draft.live else None,
    )
    ctx.session.add(row)
    ctx.session.flush()
    _fill(ctx, row, changes.swaps)
    mark_those_released_apart(ctx, version := Version.of(row), changes)
    return version, changes


def next_label(ctx: Context) -> str:
    """The next free label, such as "v4". It skips the labels that runs already carry."""
    made = ctx.session.exec(select(func.count()).where(VersionRow.project_key == ctx.project_key)).one()
    return next(label for number in count(made + 1) if not versions.is_known(ctx, label := f"v{number}"))


def _checked_label(ctx: Context, label: str) -> str:
    label = checked_name(label, "version", _LONGEST_LABEL)
    if versions.is_known(ctx, label):
        raise ConflictError(f"The label {label} is taken, by a version or by runs. Choose another.")
    return label


def _chosen(draft: Draft, change_ids: Collection[str]) -> Changes:
    wanted = set(change_ids)
    if missing := wanted.difference(draft.changes.ids):
        raise NotFoundError(f'The draft has no change "{opening(min(missing), 100)}".')
    edits, swaps = draft.changes.edits, draft.changes.swaps
    return Changes(
        [each for each in edits if each.id in wanted], [each for each in swaps if each.id in wanted]
    )


def _held_by(ctx: Context, version: Version | None, among: list[Member]) -> dict[int, Member]:
    """The version's unretired revisions of these members' proposals, by proposal."""
    if version is None:
        return {}
    in_version = select(VersionMemberRow).where(
        VersionMemberRow.version_key == version.key, VersionMemberRow.revision_key == RevisionRow.key
    )
    query = versions.member_query(ctx).where(in_version.exists(), col(RevisionRow.status) != RETIRED)
    return {
        member.proposal_key: member
        for chunk in chunks(member.proposal_key for member in among)
        for member in versions.read_members(ctx, query.where(col(RevisionRow.proposal_key).in_(chunk)))
    }


def _withdraw(ctx: Context, members: list[Member]) -> None:
    mine = delete(DraftRevisionRow).where(col(DraftRevisionRow.project_key) == ctx.project_key)
    for chunk in chunks(member.proposal_key for member in members):
        ctx.session.exec(mine.where(col(DraftRevisionRow.proposal_key).in_(chunk)))


def _fill(ctx: Context, version: VersionRow, swaps: list[Swap]) -> None:
    """Give a version its members: the parent's, less those retired or replaced, and the new ones."""
    inherited = (
        select(literal(version.key), VersionMemberRow.revision_key, VersionMemberRow.weight)
        .join(RevisionRow)
        .where(VersionMemberRow.version_key == version.parent_key, RevisionRow.status != RETIRED)
    )
    ctx.session.exec(
        insert(VersionMemberRow).from_select(["version_key", "revision_key", "weight"], inherited)
    )
    own = delete(VersionMemberRow).where(col(VersionMemberRow.version_key) == version.key)
    for chunk in chunks(swap.before.revision_key for swap in swaps if swap.before):
        ctx.session.exec(own.where(col(VersionMemberRow.revision_key).in_(chunk)))
    rows = [{"revision_key": swap.member.revision_key, "weight": swap.member.weight} for swap in swaps]
    insert_rows(ctx.session, VersionMemberRow, [row | {"version_key": version.key} for row in rows])
    _freeze_weights(ctx, version.key)


def _record(ctx: Context, action: str, words: str, changes: Changes) -> None:
    names = [change.name for change in changes.edits] + [swap.member.proposal_id for swap in changes.swaps]
    history.record(ctx, "draft", "draft", action, f"{words}: {changes}", detail={"changes": names})


def _freeze_weights(ctx: Context, version_key: int) -> None:
    """Copy each member's ranking weight into the version, since confidence goes on moving."""
    current = select(ConfidenceRow.weight).where(ConfidenceRow.revision_key == VersionMemberRow.revision_key)
    members = update(VersionMemberRow).where(
        col(VersionMemberRow.version_key) == version_key, current.exists()
    )
    ctx.session.exec(members.values(weight=current.scalar_subquery()))
