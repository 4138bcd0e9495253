"""The falls that were found. A row holds what is shown, and the history what it rests on and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Self, cast, get_args

from pydantic import BaseModel
from sqlmodel import col, select

from core.base import history
from core.base.errors import ConflictError, NotFoundError
from core.base.webhook import announce
from core.base.workspace import Context
from core.policies import versions
from core.policies.decisions import select_decisions
from core.policies.versions import Listed
from core.runs.reasons import checked_reason
from db.columns import now
from db.tables.base import HistoryRow
from db.tables.rollouts import FallRow

Ending = Literal["undone", "recovered", "dismissed", "withdrawn"]

_FELL, _REOPENED = "fell", "fell again"
_ENDINGS: dict[Ending, str] = {
    "undone": "A fall in scores was undone",
    "recovered": "Scores recovered from a fall",
    "dismissed": "Dismissed a fall in scores",
    "withdrawn": "The runs no longer show a fall",
}
# A fall that comes back within this time is the same one, and is not announced again.
_SAME_FALL = timedelta(days=7)


class Basis(BaseModel, frozen=True):
    """The runs that show a fall.

    After a release, they are those of the versions `before` and `after`, oldest first. A sustained fall
    names no versions, and rests on the days up to `until`.
    """

    series: int | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    until: datetime
    # A further fall is measured against the runs from this time on, so that this one is not found twice.
    level_from: datetime
    # The newest run when the fall was found.
    last_run_key: int = 0
    # Whether scores stayed low after the release's changes had been reverted.
    outlasted_changes: bool = False

    @property
    def baseline(self) -> str | None:
        """The last version before the fall, if it followed a release."""
        return self.before[-1] if self.before else None

    @property
    def neighbours(self) -> tuple[str, ...]:
        """The two versions on either side of the fall, or none for a sustained one."""
        return *self.before[-1:], *self.after[:1]


@dataclass(frozen=True)
class Found:
    """A fall as it was found. `version` is None where runs carry no label."""

    version: str | None
    since: datetime
    basis: Basis


@dataclass(frozen=True)
class Fall(Found):
    """A stored fall. `changed_at`, `changed_by` and `reason` are of its opening, or else of its `ending`."""

    id: int
    headline: str
    detail: str
    ending: Ending | None
    changed_at: datetime
    changed_by: str
    reason: str
    reopened: bool = False


class FallReadout(BaseModel):
    """A fall in scores that has not been undone, has not recovered and was not dismissed.

    `baseline` is the version that scored better, or null if the fall did not follow a release.
    """

    id: int
    version: str | None
    baseline: str | None
    since: datetime
    headline: str
    detail: str

    @classmethod
    def of(cls, fall: Fall) -> Self:
        return cls(baseline=fall.basis.baseline, **vars(fall))


def all_falls(ctx: Context) -> list[Fall]:
    """The project's falls, open or not, newest first."""
    query = select(FallRow).where(FallRow.project_key == ctx.project_key).order_by(col(FallRow.key).desc())
    if not (rows := ctx.session.exec(query).all()):
        return []
    recorded = select_decisions(ctx, _FELL, _REOPENED, *get_args(Ending))
    events = ctx.session.exec(recorded.order_by(col(HistoryRow.key))).all()
    latest = {event.detail.get("fall"): event for event in events}
    raised = {event.detail.get("fall") for event in events if event.action == _FELL}
    last_old = next((row for row in rows if row.key not in raised), None)
    return [_read(row, latest.get(row.key), replaced=row is not last_old) for row in rows]


def open_falls(ctx: Context) -> list[Fall]:
    """The falls that need a person, newest first. A rollback takes one off this list at once."""
    return _carried(ctx, [fall for fall in all_falls(ctx) if fall.ending is None])


def dismissed_falls(ctx: Context, within: timedelta = timedelta(weeks=2)) -> list[Fall]:
    """The falls that were lately dismissed and not rolled back. The charts still show them."""
    dismissed = [fall for fall in all_falls(ctx) if fall.ending == "dismissed"]
    return _carried(ctx, [fall for fall in dismissed if now() - fall.changed_at < within])


def lineage(listed: Sequence[Listed]) -> list[str]:
    """The labels of the live (else the newest) version and of those that it is built on, oldest first."""
    labels, wanted = [], next((entry.label for entry in listed if entry.state == "live"), None)
    for entry in listed:
        if entry.label == wanted or (wanted is None and entry.state in ("imported", "replaced")):
            labels.append(entry.label)
            wanted = entry.parent
    return labels[::-1]


def is_rolled_back(fall: Found, releases: Sequence[Listed]) -> bool:
    """Whether the fall was in a released version that the live one is not built on."""
    is_release = any(one.label == fall.version and one.state != "imported" for one in releases)
    carried = lineage(releases) if any(one.state == "live" for one in releases) else []
    return is_release and fall.version not in carried


def dismiss(ctx: Context, fall_id: int, reason: str) -> Fall:
    """Take one fall off the list for good. A further fall is still raised."""
    ctx.require("review")
    fall = next((one for one in all_falls(ctx) if one.id == fall_id), None)
    if fall is None:
        raise NotFoundError(f"This project has no fall {fall_id}.")
    if fall.ending == "dismissed":
        raise ConflictError(f"{fall.changed_by} has already dismissed this fall: {fall.reason}", code="stale")
    if fall.ending or not _carried(ctx, [fall]):
        why = fall.reason if fall.ending else f"{fall.version} is no longer served."
        raise ConflictError(f"This fall is no longer open. {why}".strip(), code="stale")
    close(ctx, fall, "dismissed", checked_reason(ctx, reason))
    return fall


def raise_fall(ctx: Context, found: Found, headline: str, detail: str) -> None:
    """Open a fall and announce it, or reopen the one that was closed a short while ago."""
    closed = (one for one in all_falls(ctx) if one.ending in ("undone", "withdrawn"))
    lately = (one for one in closed if one.version == found.version and now() - one.changed_at < _SAME_FALL)
    same = next(lately, None)
    row = FallRow(
        project_key=ctx.project_key,
        version=found.version,
        since=found.since,
        headline=headline,
        detail=detail,
    )
    if same:
        row = ctx.session.get_one(FallRow, same.id)
        row.since, row.headline, row.detail, row.cleared_at = found.since, headline, detail, None
    else:
        ctx.session.add(row)
        ctx.session.flush()
        about = {"id": row.key, "version": found.version, "since": found.since.isoformat()}
        announce(ctx, "version.fell", f"{headline}. {detail}", about)
    _record(ctx, row.key, found, _REOPENED if same else _FELL, headline, detail)


def reword(ctx: Context, fall: Fall, headline: str, detail: str) -> None:
    row = ctx.session.get_one(FallRow, fall.id)
    row.headline, row.detail = headline, detail


def close(ctx: Context, fall: Fall, ending: Ending, reason: str) -> None:
    ctx.session.get_one(FallRow, fall.id).cleared_at = now()
    _record(ctx, fall.id, fall, ending, f"{_ENDINGS[ending]}: “{fall.headline}”", reason, shown=fall.detail)


def _record(
    ctx: Context, fall_id: int, found: Found, action: str, summary: str, reason: str, **more: str
) -> None:
    detail = {"fall": fall_id, "basis": found.basis.model_dump(mode="json"), **more}
    history.record(ctx, "version", found.version or "", action, summary, reason=reason, detail=detail)


def _carried(ctx: Context, falls: list[Fall]) -> list[Fall]:
    releases = versions.releases(ctx) if falls else []
    return [fall for fall in falls if not is_rolled_back(fall, releases)]


def _read(row: FallRow, event: HistoryRow | None, *, replaced: bool) -> Fall:
    shown = row.key, row.headline, row.detail
    if event is None:
        # An earlier Vetloop stored only sustained falls, of two weeks at most, and not why it closed one.
        # A newer one took an open one's place without closing it.
        basis = Basis(until=row.since + timedelta(weeks=2), level_from=row.since)
        ending: Ending | None = "withdrawn" if row.cleared_at or replaced else None
        return Fall(row.version, row.since, basis, *shown, ending, row.cleared_at or row.since, "", "")
    ending = cast(Ending, event.action) if row.cleared_at else None
    basis = Basis.model_validate(event.detail["basis"])
    changed = event.at, event.actor, event.reason
    return Fall(row.version, row.since, basis, *shown, ending, *changed, event.action == _REOPENED)
