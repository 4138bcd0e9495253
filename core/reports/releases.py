"""The releases of a period, and what had become of each by its end."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlmodel import col, select

from core.base.workspace import Context
from core.policies import versions
from core.policies.decisions import select_decisions
from core.policies.rollouts import store as rollouts
from core.policies.versions import Listed, State
from core.reports.gains import ReleaseGain, observed_gain, rollout_gain
from core.reports.period import Period
from db.tables.base import HistoryRow
from db.tables.policies import SwitchRow, VersionRow

MOST_RELEASES = 20


class ReleaseEvent(BaseModel):
    action: Literal["promoted", "rolled back", "stopped"]
    at: datetime
    by: str
    reason: str


class ReleaseResult(BaseModel):
    """A release, or a label that first appeared on runs. `state` and `events` are as at the period's end.

    `gain` is null where there was no earlier version to compare with.
    """

    label: str
    baseline: str | None
    at: datetime
    by: str | None
    reason: str
    changes: str
    state: State
    events: list[ReleaseEvent]
    rolled_back_later_at: datetime | None
    gain: ReleaseGain | None


class Releases(BaseModel):
    """The latest versions that were released, rolling out or taken back in the period, oldest first.

    `more` counts those that are not listed. `released` and `rolled_back` are of the whole period, and
    `live` was live at its end.
    """

    listed: list[ReleaseResult]
    more: int
    released: int
    rolled_back: int
    live: str | None


def period_releases(ctx: Context, period: Period) -> Releases:
    listing = [entry for entry in versions.listing(ctx) if entry.since < period.until]
    events, live = _events(ctx), _live_at(ctx, period.until)
    found = [entry for entry in listing if _belongs(ctx, entry, events[entry.label], period)]
    listed = [
        _result(ctx, entry, _baseline(entry, listing, events), events[entry.label], live, period)
        for entry in reversed(found[:MOST_RELEASES])
    ]
    undone = [
        entry
        for entry in found
        if any(one.action == "rolled back" and period.holds(one.at) for one in events[entry.label])
    ]
    return Releases(
        listed=listed,
        more=len(found) - len(listed),
        released=sum(period.holds(entry.since) for entry in found),
        rolled_back=len(undone),
        live=live,
    )


def _events(ctx: Context) -> defaultdict[str, list[ReleaseEvent]]:
    """What happened to each version after its release, oldest first."""
    query = select_decisions(ctx, "promoted", "rolled back", "stopped")
    events = defaultdict(list)
    for row in ctx.session.exec(query.order_by(col(HistoryRow.key))):
        events[row.subject_id].append(
            ReleaseEvent(action=row.action, at=row.at, by=row.actor, reason=row.reason)
        )
    return events


def _live_at(ctx: Context, moment: datetime) -> str | None:
    switches = select(VersionRow.label).select_from(SwitchRow)
    switches = switches.outerjoin(VersionRow, col(VersionRow.key) == SwitchRow.version_key)
    switches = switches.where(SwitchRow.project_key == ctx.project_key, SwitchRow.at < moment)
    return ctx.session.exec(switches.order_by(col(SwitchRow.key).desc()).limit(1)).first()


def _belongs(ctx: Context, entry: Listed, events: Sequence[ReleaseEvent], period: Period) -> bool:
    if period.holds(entry.since) or any(period.holds(event.at) for event in events):
        return True
    # A rollout ends with its first event, so one without any before the period was under way in it.
    ended = any(event.at < period.since for event in events)
    may_have_rolled_out = entry.state == "rolling out" or bool(events)
    return may_have_rolled_out and not ended and rollouts.of_version(ctx, entry.label) is not None


def _baseline(entry: Listed, listing: list[Listed], events: dict[str, list[ReleaseEvent]]) -> str | None:
    """The version that it replaced, or else the one before it that had not been taken back by then."""
    standing = (
        one.label
        for one in listing[listing.index(entry) + 1 :]
        if all(event.action == "promoted" or event.at > entry.since for event in events[one.label])
    )
    return entry.parent or next(standing, None)


def _result(
    ctx: Context,
    entry: Listed,
    baseline: str | None,
    events: list[ReleaseEvent],
    live: str | None,
    period: Period,
) -> ReleaseResult:
    imported, rollout = entry.state == "imported", rollouts.of_version(ctx, entry.label)
    until_then = [event for event in events if event.at < period.until]
    gain = rollout_gain(ctx, rollout, period) if rollout else None
    # A rollout that was promoted at once has no result of its own, but its version may have run since.
    promoted = any(event.action == "promoted" for event in until_then)
    if baseline and (gain is None or (gain.why_unknown and promoted)):
        gain = observed_gain(ctx, baseline, entry.label, period)
    elif rollout:
        baseline = rollout.baseline
    later = (one.at for one in events[len(until_then) :] if one.action == "rolled back")
    return ReleaseResult(
        label=entry.label,
        baseline=baseline,
        at=entry.since,
        by=entry.released_by,
        reason=entry.reason,
        changes="" if imported else str(versions.diff(ctx, entry.parent, entry.label)),
        state="imported" if imported else _state(entry.label == live, rollout is not None, until_then),
        events=until_then,
        rolled_back_later_at=next(later, None),
        gain=gain,
    )


def _state(is_live: bool, had_rollout: bool, events: Sequence[ReleaseEvent]) -> State:
    if is_live:
        return "live"
    if not events:
        return "rolling out" if had_rollout else "replaced"
    return "replaced" if (last := events[-1].action) == "promoted" else last
