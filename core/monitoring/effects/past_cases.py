"""The past runs that guidance has lately given as cases, and how the runs that followed them ended."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import col, select

from core.base.workspace import Access, Context
from core.guidance.case_standing import case_confidence, known_cases
from core.guidance.log import latest_calls
from core.monitoring.effects.live import Yardstick
from core.policies import versions
from db.columns import now
from db.tables.guidance import CaseUseRow, PastCaseRow
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

CALLS_LOOKED_AT = 2000
_MOST_CASES = 200
_FOLLOWERS_LOOKED_AT = 200


@dataclass(frozen=True)
class PastCase:
    """A past run that guidance has given as a case, or that was struck off.

    `given` counts among the latest calls. `followers` are the scored runs that were given it.
    """

    run_id: str
    task: str
    started_at: datetime
    given: int
    followers: int
    passed: int
    confidence: float
    struck: bool
    shown_id: str = ""


def list_past_cases(ctx: Context) -> list[PastCase]:
    """The past cases given lately, the most given first, and then those that were struck off."""
    given, days = _lately_given(ctx), versions.live_policy(ctx).settings.past_case_days
    struck = select(PastCaseRow.run_key).where(PastCaseRow.project_key == ctx.project_key, PastCaseRow.struck)
    keys = {*given, *ctx.session.exec(struck.order_by(col(PastCaseRow.run_key).desc()).limit(_MOST_CASES))}
    runs = select(RunRow).where(RunRow.project_key == ctx.project_key, col(RunRow.key).in_(keys))
    known, cases = known_cases(ctx, keys), []
    for run in ctx.session.exec(runs.order_by(col(RunRow.key).desc())):
        row = known.get(run.key) or PastCaseRow(project_key=ctx.project_key, run_key=run.key)
        confidence = case_confidence(row, now() - run.started_at, days)
        counts = given.get(run.key, 0), row.followers, row.passed
        cases.append(
            PastCase(run.id, run.task, run.started_at, *counts, confidence, row.struck, run.shown_id)
        )
    return sorted(cases, key=lambda case: (case.struck, -case.given))


def follow_cases(access: Access) -> None:
    with access.read() as ctx:
        if not versions.live_policy(ctx).settings.past_cases:
            return
        yardstick = Yardstick.of(ctx)
        passes = {key: _passes_after(ctx, key, yardstick) if yardstick else [] for key in _lately_given(ctx)}
    with access.write() as ctx:
        known = known_cases(ctx, passes)
        for key, followers in passes.items():
            row = known.get(key) or PastCaseRow(project_key=ctx.project_key, run_key=key)
            row.followers, row.passed = len(followers), sum(followers)
            ctx.session.add(row)


def _passes_after(ctx: Context, case_key: int, yardstick: Yardstick) -> list[bool]:
    query = (
        select(ObservationRow.value)
        .join(CaseUseRow, col(CaseUseRow.run_key) == ObservationRow.run_key)
        .join(RunRow, col(RunRow.key) == CaseUseRow.run_key)
        .where(
            CaseUseRow.case_key == case_key,
            ObservationRow.series_key == yardstick.series.key,
            yardstick.counts,
        )
    )
    latest = query.order_by(col(CaseUseRow.run_key).desc()).limit(_FOLLOWERS_LOOKED_AT)
    return [yardstick.scale.passes(value) for value in ctx.session.exec(latest)]


def _lately_given(ctx: Context) -> dict[int, int]:
    given = Counter(key for call in latest_calls(ctx, CALLS_LOOKED_AT) for key in call.cases)
    return dict(given.most_common(_MOST_CASES))
