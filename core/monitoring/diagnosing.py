"""Keeping the diagnosis at hand. A small project's is always current; a large one's is periodic."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Any, cast

from pydantic import BaseModel, ValidationError
from sqlmodel import col, delete, func, select
from typing_extensions import TypedDict

from core.base.errors import NotFoundError
from core.base.history import last_decision
from core.base.text import counted, digest, opening
from core.base.validation import shaped_as
from core.base.workspace import Access, Context
from core.monitoring.adjustments.deciding import Open, still_open
from core.monitoring.adjustments.model import Adjustment
from core.monitoring.adjustments.suggesting import suggest
from core.monitoring.diagnosis.examination import Examination
from core.monitoring.diagnosis.model import Finding
from core.monitoring.diagnosis.window import MOST_RUNS, Window
from core.policies import versions
from core.policies.falls.reviewing import review_falls
from core.policies.falls.store import open_falls
from core.runs.exclusions import left_out_note
from core.runs.units import unit_name
from db.columns import now
from db.tables.diagnosis import DiagnosisRow
from db.tables.runs import RunRow
from db.tables.scoring import ScoreRow

# Up to this many runs, a reader waits for a new diagnosis rather than see an old one.
SMALL_PROJECT = 2000
_SCORES_COUNTED = 20_000
_EVERY = timedelta(minutes=30)


class Diagnosis(BaseModel, frozen=True):
    """A project's findings and suggested adjustments at one time.

    `basis` says in words which runs and whose scores it rests on.
    """

    at: datetime
    runs: int
    scored: int
    basis: str
    live: str | None
    findings: list[Finding]
    suggested: list[Adjustment]
    unit: str = "run"
    falls: list[int] = []  # The ids of the open falls that the findings cover.


class DiagnosisReadout(TypedDict):
    """The findings, and the adjustments that are still open. `basis` says what they rest on."""

    at: Annotated[str, shaped_as(datetime)]
    runs: int
    scored: int
    basis: str
    findings: Annotated[list[dict[str, Any]], shaped_as(list[Finding])]
    adjustments: Annotated[list[dict[str, Any]], shaped_as(list[Adjustment])]


def diagnosis(access: Access, *, fresh: bool = False) -> Diagnosis:
    """The diagnosis that a page shows. `fresh` works it out anew, whatever the project's size."""
    with access.read() as ctx:
        known, stamp = _stored(ctx)
        large = _count(ctx, RunRow, SMALL_PROJECT + 1) > SMALL_PROJECT
        current = known and known.falls == [fall.id for fall in open_falls(ctx)]
        if known and current and not fresh and (large or stamp == _stamp(ctx)):
            return known
    return _renew(access)


def readout(access: Access, *, fresh: bool) -> DiagnosisReadout:
    """The diagnosis as the command and the API give it."""
    found = diagnosis(access, fresh=fresh)
    with access.read() as ctx:
        adjustments = [one.adjustment.model_dump(mode="json") for one in open_adjustments(ctx, found)]
    fields = found.model_dump(mode="json", exclude={"suggested", "live", "unit", "falls"})
    return cast(DiagnosisReadout, fields | {"adjustments": adjustments})


def keep_current(access: Access) -> None:
    """Renew a large project's diagnosis if it is out of date. This is periodic work."""
    with access.read() as ctx:
        due = _stored(ctx)[1] != _stamp(ctx) and _count(ctx, RunRow, SMALL_PROJECT + 1) > SMALL_PROJECT
    if due:
        _renew(access)


def open_adjustments(ctx: Context, found: Diagnosis) -> list[Open]:
    """The open adjustments, smallest first. Those made for a version that is no longer live are void."""
    return still_open(ctx, found.suggested) if found.live == versions.live_label(ctx) else []


def get_adjustment(access: Access, adjustment_id: str) -> Adjustment:
    found = diagnosis(access)
    with access.read() as ctx:
        named = [one.adjustment for one in open_adjustments(ctx, found) if one.adjustment.id == adjustment_id]
    if not named:
        raise NotFoundError(f"This project has no open adjustment {opening(adjustment_id, 100)}.")
    return named[0]


def forget_diagnosis(ctx: Context) -> None:
    """Delete the stored diagnosis, since a finding may quote a customer's task."""
    ctx.session.exec(delete(DiagnosisRow).where(col(DiagnosisRow.project_key) == ctx.project_key))


def _renew(access: Access) -> Diagnosis:
    review_falls(access)
    with access.read() as ctx:
        stamp, decided, seen = _stamp(ctx), last_decision(ctx), Examination.of(ctx)
        found = Diagnosis(
            at=now(),
            runs=len(seen.window.runs),
            scored=len(seen.window.scored),
            basis=_basis(seen.window),
            live=seen.window.live,
            findings=seen.findings(),
            suggested=suggest(seen),
            unit=seen.window.unit,
            falls=[one.fall.id for one in seen.falls],
        )
    # Without runs there is nothing to keep, and a write would create the project.
    if seen.window.stored:
        with access.write("read") as ctx:
            # A decision in the meantime may have been to forget a customer.
            if last_decision(ctx) == decided:
                content = found.model_dump(mode="json")
                ctx.session.merge(DiagnosisRow(project_key=ctx.project_key, stamp=stamp, content=content))
    return found


def _basis(window: Window) -> str:
    left_out = left_out_note(window.left_out, unit=window.unit)
    if not window.runs:
        return f"There are no {window.unit}s to look at. {left_out}".strip()
    runs = counted(len(window.runs), window.unit)
    drawn = f"an even sample of {runs} out of {window.stored:,}" if window.stored > MOST_RUNS else runs
    days = dict.fromkeys(f"{run.at:%Y-%m-%d}" for run in (window.runs[0], window.runs[-1]))
    period = f"From {drawn}, {' to '.join(days)}."
    series = window.metric.series
    scores = f"{len(window.scored):,} were scored by {series}." if series else ""
    return " ".join(filter(None, [period, scores, window.metric.caveat, left_out]))


def _stored(ctx: Context) -> tuple[Diagnosis | None, str | None]:
    if row := ctx.session.get(DiagnosisRow, ctx.project_key):
        # One that an earlier Vetloop stored in another shape is simply worked out again.
        with suppress(ValidationError):
            found = Diagnosis.model_validate(row.content)
            if found.unit == unit_name(ctx):
                return found, row.stamp
    return None, None


def _stamp(ctx: Context) -> str:
    """A fingerprint of what a diagnosis rests on.

    What the capped counts miss, the passing of time makes up for.
    """
    counts = _count(ctx, RunRow, SMALL_PROJECT + 1), _count(ctx, ScoreRow, _SCORES_COUNTED)
    return digest([*counts, last_decision(ctx), now().timestamp() // _EVERY.total_seconds()])


def _count(ctx: Context, table: type[RunRow] | type[ScoreRow], most: int) -> int:
    some = select(table.project_key).where(table.project_key == ctx.project_key).limit(most)
    return ctx.session.scalar(select(func.count()).select_from(some.subquery())) or 0
