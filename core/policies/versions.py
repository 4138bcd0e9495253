"""Released versions and the labels on runs: which is live, what each holds, and the way back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from heapq import merge
from typing import Any, Literal, cast

from sqlalchemy import Select, delete
from sqlalchemy import select as select_columns
from sqlalchemy.orm import defer
from sqlalchemy.orm.attributes import flag_modified
from sqlmodel import col, func, select

from core.base import history
from core.base.errors import ConflictError, InvalidError, NotFoundError
from core.base.text import opening
from core.base.webhook import announce
from core.base.workspace import Context
from core.policies.changes import Changes, Member, edits_between, swaps_between
from core.policies.decisions import endings, overtaken, serving_stamp
from core.policies.model import Policy
from core.policies.rollouts import store as rollouts
from core.policies.rollouts.analysis import last_analysis
from core.proposals.skills import SERVED_KINDS
from core.runs.reasons import checked_reason
from core.runs.search import facet_values
from db.tables.policies import DraftRevisionRow, DraftRow, SwitchRow, VersionMemberRow, VersionRow
from db.tables.proposals import ProposalRow, RevisionRow
from db.tables.runs import RunRow

APPROVED, RETIRED = "approved", "retired"
_LISTED_IN_ERROR = 30
_EARLIEST_RUNS = 1000

State = Literal["live", "rolling out", "replaced", "rolled back", "stopped", "imported"]


@dataclass(frozen=True)
class Version:
    """A released snapshot. It never changes."""

    key: int
    label: str
    policy: Policy
    released_at: datetime
    released_by: str
    reason: str
    parent_key: int | None

    @classmethod
    def of(cls, row: VersionRow) -> "Version":
        policy = Policy.model_validate(row.policy)
        return cls(row.key, row.label, policy, row.released_at, row.released_by, row.reason, row.parent_key)


@dataclass(frozen=True)
class Listed:
    """A released version or a label on runs, as a list shows it.

    `since` is the release, or the first run of a label that exists only on runs. `ended_at`, `ended_by` and
    `end_reason` tell of the rollback or the stop, for a version in one of those states.
    """

    label: str
    state: State
    since: datetime
    released_by: str | None = None
    reason: str = ""
    parent: str | None = None
    ended_at: datetime | None = None
    ended_by: str | None = None
    end_reason: str | None = None


def live_key(ctx: Context) -> int | None:
    latest = select(SwitchRow.version_key).where(SwitchRow.project_key == ctx.project_key)
    return ctx.session.exec(latest.order_by(col(SwitchRow.key).desc()).limit(1)).first()


def live(ctx: Context) -> Version | None:
    """The live version. None before the first release, and after a rollback of the first version."""
    return _by_key(ctx, live_key(ctx))


def live_label(ctx: Context) -> str | None:
    return version.label if (version := live(ctx)) else None


def live_policy(ctx: Context) -> Policy:
    """The live version's policy, or the defaults while no version is live."""
    return version.policy if (version := live(ctx)) else Policy()


def parent(ctx: Context, version: Version) -> Version | None:
    return _by_key(ctx, version.parent_key)


def find(ctx: Context, label: str) -> Version | None:
    query = select(VersionRow).where(VersionRow.project_key == ctx.project_key, VersionRow.label == label)
    row = ctx.session.exec(query).first()
    return Version.of(row) if row else None


def released(ctx: Context, label: str) -> Version:
    if version := find(ctx, label):
        return version
    require_known(ctx, label)
    raise InvalidError(f"{label} is only a label on runs. It can be compared, but holds nothing to serve.")


def is_known(ctx: Context, label: str) -> bool:
    on_runs = select(RunRow.key).where(RunRow.project_key == ctx.project_key, RunRow.version == label)
    return find(ctx, label) is not None or ctx.session.exec(on_runs.limit(1)).first() is not None


def require_known(ctx: Context, label: str) -> None:
    if is_known(ctx, label):
        return
    labels = [entry.label for entry in listing(ctx)]
    known = ", ".join(labels[:_LISTED_IN_ERROR]) + (", …" if len(labels) > _LISTED_IN_ERROR else "")
    advice = f"The known versions are: {known}." if labels else "This project has no versions yet."
    raise NotFoundError(f'There is no version "{opening(label, 100)}". {advice}')


def listing(ctx: Context) -> list[Listed]:
    """Every released version and every label on runs, newest first. Labels are as new as their arrival."""
    made = releases(ctx)
    imported = _labels_on_runs(ctx, but={entry.label for entry in made})
    return [*merge(imported, made[::-1], key=lambda entry: entry.since)][::-1]


def releases(ctx: Context) -> list[Listed]:
    """The released versions, newest first."""
    query = select(VersionRow).where(VersionRow.project_key == ctx.project_key).order_by(col(VersionRow.key))
    rows = ctx.session.exec(query.options(defer(cast(Any, VersionRow.policy)))).all()
    labels: dict[int | None, str] = {row.key: row.label for row in rows}
    states = _states(ctx)
    ended = endings(ctx)
    return [
        Listed(
            row.label,
            states.get(row.key, "stopped"),
            row.released_at,
            row.released_by,
            row.reason,
            labels.get(row.parent_key),
            *ended.get((row.label, states.get(row.key, "stopped")), (None, None, None)),
        )
        for row in reversed(rows)
    ]


def current_pair(listed: Sequence[Listed]) -> tuple[str, str] | None:
    """The labels of the version before the live (else the newest) one, and of that one."""
    standing = [entry for entry in listed if entry.state not in ("rolled back", "stopped")]
    current = next((entry for entry in standing if entry.state == "live"), standing[0] if standing else None)
    if current is None:
        return None
    earlier = standing[standing.index(current) + 1 :]
    before = current.parent or (earlier[0].label if earlier else None)
    return (before, current.label) if before else None


def members(ctx: Context, version_key: int | None) -> list[Member]:
    """All that a version holds, whatever their status is now. Only the approved ones may be served."""
    query = (
        member_query(ctx)
        .add_columns(col(VersionMemberRow.weight))
        .join(VersionMemberRow, col(VersionMemberRow.revision_key) == RevisionRow.key)
        .where(col(VersionMemberRow.version_key) == version_key)
    )
    return read_members(ctx, query)


def served(ctx: Context, version_key: int | None) -> list[Member]:
    return [member for member in members(ctx, version_key) if member.status == APPROVED]


def member_query(ctx: Context) -> Select[*tuple[Any, ...]]:
    """The project's revisions that a version can hold, in the columns of a `Member`. Patches it cannot."""
    columns: list[Any] = [RevisionRow.key, ProposalRow.key, ProposalRow.id, ProposalRow.kind]
    query = select_columns(*columns, col(RevisionRow.number), col(RevisionRow.status), col(RevisionRow.title))
    query = query.add_columns(col(RevisionRow.untested)).where(col(ProposalRow.kind).in_(SERVED_KINDS))
    return query.join_from(RevisionRow, ProposalRow).where(col(ProposalRow.project_key) == ctx.project_key)


def read_members(ctx: Context, query: Select[*tuple[Any, ...]]) -> list[Member]:
    ctx.session.flush()
    return [Member(*row) for row in ctx.session.connection().execute(query)]


def diff(ctx: Context, before: str | None, after: str) -> Changes:
    """What changed on the way from one released version, or from nothing, to another."""
    old, new = None if before is None else released(ctx, before), released(ctx, after)
    return Changes(
        edits_between(old.policy if old else Policy(), new.policy),
        swaps_between(members(ctx, old.key) if old else [], members(ctx, new.key)),
    )


def roll_back(
    ctx: Context, label: str, reason: str, *, to: str | None = None, seen: str | None = None
) -> Version | None:
    """Stop serving `label`, which must be live or rolling out. Returns what is served in its place.

    That is `to`, or else what was live before it: nothing, in the case of the first version.
    With the `serving_stamp` that was `seen`, it is refused if someone has acted since.
    """
    if seen not in (None, serving_stamp(ctx)):
        raise overtaken(ctx)
    reason = checked_reason(ctx, reason)
    leaving, current, rollout = released(ctx, label), live(ctx), rollouts.running(ctx)
    tried = rollout if rollout and rollout.label == label else None
    if not tried and (current is None or current.key != leaving.key):
        serving = current.label if current else "no version"
        raise ConflictError(
            f"{label} is not live: {serving} is. Look again before you roll back.", code="stale"
        )
    target = parent(ctx, leaving) if to is None else released(ctx, to)
    if target and target.key == leaving.key:
        raise InvalidError(f"{label} is already live. Choose another version to go back to.")
    if target and rollout and target.key == rollout.version_key:
        raise InvalidError(
            f"{target.label} is still rolling out. To give it all traffic, promote its rollout instead."
        )
    if rollout:
        _end_rollout(ctx, rollout, label, reason)
    switch(ctx, target, rolled_back=leaving)
    summary = f"Rolled back {label} to {target.label if target else 'no version'}"
    detail: dict[str, Any] = {"to": target.label if target else None}
    if tried:
        detail["evidence"] = last_analysis(ctx, tried).evidence()
    history.record(ctx, "version", label, "rolled back", summary, reason=reason, detail=detail)
    announce(ctx, "version.rolled_back", f"{summary}. {reason}", {"version": label} | detail)
    return target


def switch(ctx: Context, to: Version | None, *, rolled_back: Version | None = None) -> None:
    """Make a version live, and drop from the draft what that version already has."""
    key, left = (version.key if version else None for version in (to, rolled_back))
    ctx.session.add(SwitchRow(project_key=ctx.project_key, version_key=key, rolled_back_key=left))
    policy = to.policy if to else Policy()
    save_edits(ctx, policy, policy.with_parts(pending_parts(ctx)))
    held = select(VersionMemberRow.revision_key).where(VersionMemberRow.version_key == key)
    mine = col(DraftRevisionRow.project_key) == ctx.project_key
    ctx.session.exec(delete(DraftRevisionRow).where(mine, col(DraftRevisionRow.revision_key).in_(held)))


def pending_parts(ctx: Context) -> dict[str, Any]:
    row = ctx.session.get(DraftRow, ctx.project_key)
    return row.parts if row else {}


def save_edits(ctx: Context, base: Policy, wanted: Policy) -> None:
    """Make the draft's edits exactly those that lead from the live policy to the wanted one."""
    parts = {edit.id: edit.after for edit in edits_between(base, wanted)}
    # Written even if Python finds it equal, since true and 1 are different settings.
    flag_modified(ctx.session.merge(DraftRow(project_key=ctx.project_key, parts=parts)), "parts")


def _end_rollout(ctx: Context, rollout: rollouts.Rollout, leaving: str, reason: str) -> None:
    if rollout.label == leaving:
        rollouts.close(ctx, rollout, "rolled back", reason)
        return
    why = f"It is built on {leaving}, which was rolled back."
    rollouts.close(ctx, rollout, "stopped", why)
    summary = f"Stopped the rollout of {rollout.label}"
    history.record(ctx, "version", rollout.label, "stopped", summary, reason=why)
    announce(ctx, "rollout.stopped", f"{summary}. {why}", {"version": rollout.label})


def _by_key(ctx: Context, key: int | None) -> Version | None:
    return None if key is None else Version.of(ctx.session.get_one(VersionRow, key))


def _states(ctx: Context) -> dict[int | None, State]:
    """Each version's state, by its key.

    A version whose rollout was stopped never switched anything, and is absent.
    """
    query = select(SwitchRow.version_key, SwitchRow.rolled_back_key).order_by(col(SwitchRow.key))
    states: dict[int | None, State] = {}
    last = None
    for key, rolled_back in ctx.session.exec(query.where(SwitchRow.project_key == ctx.project_key)):
        states[last] = "replaced"
        states[rolled_back] = "rolled back"
        states[key], last = "live", key
    if rollout := rollouts.running(ctx):
        states[rollout.version_key] = "rolling out"
    return states


def _labels_on_runs(ctx: Context, but: set[str]) -> list[Listed]:
    """The labels on runs, other than those in `but`.

    They are in order of arrival, since a baseline is often run after the version that is to beat it.
    """
    found = []
    for label in set(facet_values(ctx, "version")) - but:
        its = select(RunRow.key, RunRow.started_at).order_by(col(RunRow.started_at))
        its = its.where(RunRow.project_key == ctx.project_key, RunRow.version == label)
        if first := ctx.session.exec(its.where(RunRow.counted()).limit(1)).first():
            arrival = ctx.session.exec(select(func.min(its.limit(_EARLIEST_RUNS).subquery().c.key))).one()
            found.append((arrival, Listed(label, "imported", first[1])))
    return [entry for _, entry in sorted(found)]
