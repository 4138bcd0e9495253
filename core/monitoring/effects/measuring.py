"""Measuring what the live version serves, and finding what should be retired."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, cast

from sqlalchemy import Select
from sqlmodel import col, func, select

from core.base.webhook import announce
from core.base.workspace import Access, Context
from core.guidance.log import USAGE_WINDOW, latest_calls
from core.monitoring.effects.confidence import (
    UNUSED_AFTER,
    Assessment,
    Concern,
    concern_about,
    confidence_after,
    rows_of,
    weight_with,
)
from core.monitoring.effects.live import Effect, Yardstick, live_effect
from core.policies import versions
from core.proposals.model import Proposal, Revision
from core.proposals.store import fetch, select_revisions
from core.runs.units import unit_name
from db.columns import now
from db.tables.guidance import ExposureRow, GuidanceRow
from db.tables.policies import VersionMemberRow, VersionRow
from db.tables.proposals import ConfidenceRow, RevisionRow
from db.tables.runs import RunRow

# In a quiet month nothing is retrieved, and that says nothing about any one experience.
_LEAST_CALLS = 100
_AT_ONCE = 500
_LARGE, _LARGE_EVERY = 50_000, timedelta(hours=1)


@dataclass(frozen=True)
class Gauge:
    """What the measurements of one pass have in common."""

    ctx: Context
    at: datetime

    def assess(self, revision: Revision, row: ConfidenceRow) -> Assessment:
        effect = live_effect(self.ctx, revision, self._yardstick)
        retrieved_at = max(filter(None, [row.retrieved_at, self._retrieved.get(revision.key)]), default=None)
        concern = concern_about(revision, effect, self.at, unused=self._is_unused(revision, retrieved_at))
        confidence = confidence_after(row.start, effect)
        weight = weight_with(confidence, concern)
        return Assessment(revision, row.start, confidence, weight, concern, effect, retrieved_at, self.at)

    @cached_property
    def _yardstick(self) -> Yardstick | None:
        return Yardstick.of(self.ctx)

    @cached_property
    def _calls(self) -> Sequence[GuidanceRow]:
        return latest_calls(self.ctx, USAGE_WINDOW)

    @cached_property
    def _retrieved(self) -> dict[int, datetime]:
        return {key: call.at for call in reversed(self._calls) for key in (*call.given, *call.withheld)}

    def _is_unused(self, revision: Revision, retrieved_at: datetime | None) -> bool:
        since = self.at - UNUSED_AFTER
        busy = len(self._calls) >= _LEAST_CALLS and self._calls[_LEAST_CALLS - 1].at >= since
        if not busy or max(filter(None, [retrieved_at, revision.decided_at])) >= since:
            return False
        # A busy project's latest calls span minutes, so the runs are asked too.
        last = select(func.max(ExposureRow.run_key)).where(ExposureRow.revision_key == revision.key)
        recent = select(RunRow.key).where(RunRow.key == last.scalar_subquery(), RunRow.started_at >= since)
        if self.ctx.session.exec(recent).first():
            return False
        holds = select(VersionMemberRow).where(
            VersionMemberRow.version_key == VersionRow.key, VersionMemberRow.revision_key == revision.key
        )
        old = select(VersionRow.key).where(
            VersionRow.project_key == self.ctx.project_key, VersionRow.released_at < since, holds.exists()
        )
        return self.ctx.session.exec(old.limit(1)).first() is not None


def assess_now(ctx: Context, proposal: Proposal) -> Assessment | None:
    """An assessment, not stored, of the revision that is served, else of the last that was approved."""
    rows = rows_of(ctx, proposal.revisions)
    served = fetch(ctx, _served(ctx).where(col(RevisionRow.key).in_(rows)))
    known = served or [revision for revision in proposal.revisions if revision.key in rows]
    if not known:
        return None
    revision, row = known[-1], rows[known[-1].key]
    return (
        last_measured(ctx, [revision])[0] if _is_large(ctx, row) else Gauge(ctx, now()).assess(revision, row)
    )


def measure_due(access: Access, before: datetime | None = None) -> int:
    """Measure some served revisions that were last measured `before`, the longest ago first.

    Returns how many.
    """
    at, measured_at = now(), col(ConfidenceRow.measured_at)
    with access.read() as ctx:
        due = _served(ctx).where(measured_at.is_(None) | (measured_at < (before or at)))
        revisions = fetch(ctx, due.order_by(measured_at.nulls_first(), col(RevisionRow.key)).limit(_AT_ONCE))
        gauge, rows = Gauge(ctx, at), rows_of(ctx, revisions)
        found = [
            gauge.assess(one, rows[one.key])
            for one in revisions
            if before or not _can_wait(ctx, rows[one.key])
        ]
    if found:
        with access.write() as ctx:
            rows = rows_of(ctx, revisions)
            for one in found:
                _keep(ctx, rows[one.revision.key], one)
    return len(found)


def measure_all(access: Access) -> None:
    started = now()
    while measure_due(access, started):
        pass


def assessments(ctx: Context, *, limit: int | None = 100, offset: int = 0) -> list[Assessment]:
    """The last assessments of what the live version serves: any with a concern, then the least sure."""
    order = col(ConfidenceRow.concern).is_(None), col(ConfidenceRow.confidence), col(RevisionRow.key)
    return last_measured(ctx, fetch(ctx, _served(ctx).order_by(*order).limit(limit).offset(offset)))


def last_measured(ctx: Context, revisions: Sequence[Revision]) -> list[Assessment]:
    rows, unit = rows_of(ctx, revisions), unit_name(ctx)
    return [
        Assessment(
            revision,
            row.start,
            row.confidence,
            row.weight,
            cast(Concern | None, row.concern),
            Effect.model_validate(row.effect or {"unit": unit}),
            row.retrieved_at,
            row.measured_at,
        )
        for revision in revisions
        if (row := rows.get(revision.key))
    ]


def count_by_concern(ctx: Context) -> dict[Concern | None, int]:
    concern = col(ConfidenceRow.concern)
    query = _served(ctx).with_only_columns(concern, func.count()).group_by(concern)
    return {cast(Concern | None, row[0]): row[1] for row in ctx.session.connection().execute(query)}


def _is_large(ctx: Context, row: ConfidenceRow) -> bool:
    """Whether its effect rests on so many runs that it is slow to measure, and is in the project's unit."""
    effect = Effect.model_validate(row.effect)
    return effect.given.runs > _LARGE and effect.unit == unit_name(ctx)


def _can_wait(ctx: Context, row: ConfidenceRow) -> bool:
    return row.measured_at is not None and now() - row.measured_at < _LARGE_EVERY and _is_large(ctx, row)


def _served(ctx: Context) -> Select[Any]:
    held = select(VersionMemberRow).where(
        VersionMemberRow.version_key == versions.live_key(ctx),
        VersionMemberRow.revision_key == RevisionRow.key,
    )
    query = select_revisions(ctx).join(ConfidenceRow, col(ConfidenceRow.revision_key) == RevisionRow.key)
    return query.where(col(RevisionRow.status) == "approved", held.exists())


def _keep(ctx: Context, row: ConfidenceRow, found: Assessment) -> None:
    revision = found.revision
    if found.concern == "harmful" and row.concern != "harmful":
        units = f"{found.effect.unit.title()}s"
        summary = f"{units} do worse with the {revision.kind} “{revision.title}” than without it."
        announce(ctx, "proposal.harmful", summary, {"id": revision.id}, key=str(revision.key))
    row.confidence, row.weight, row.concern = found.confidence, found.weight, found.concern
    row.retrieved_at, row.measured_at = found.retrieved_at, found.measured_at
    row.effect = found.effect.model_dump(mode="json")
