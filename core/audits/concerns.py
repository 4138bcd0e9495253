"""What about the judge needs a person this week."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import func
from sqlmodel import select

from core.audits.symptoms import symptoms
from core.audits.trust import TrustStatus, standing, watched_series
from core.base.workspace import Context
from core.scoring.scales import primary_dimension
from core.scoring.series import Series
from db.tables.scoring import ObservationRow

# A source is at work if it has scored a run that started this close to the judges' latest.
_AT_WORK = timedelta(days=7)
_SYMPTOMS = {
    "length": "{} favours long answers",
    "drift": "{} has drifted",
    "mix": "{} now scores a different mix of tasks",
}


@dataclass(frozen=True)
class Concern:
    """A problem with a judge that needs a person. It is shown in full at `calibration?judge=&dimension=`."""

    # "untrusted" is for a judge that pauses nothing, since another source is at work.
    kind: Literal["paused", "untrusted", "length", "drift", "mix"]
    headline: str
    detail: str
    judge: str
    dimension: str
    labels_needed: int | None = None


def judge_concerns(ctx: Context) -> list[Concern]:
    """The concerns about the judges at work on the primary dimension.

    One that a trusted judge replaced is no concern.
    """
    dimension = primary_dimension(ctx).name
    at_work = _at_work(ctx, dimension)
    judges = [standing(ctx, series.judge, dimension) for series in at_work if series.source == "judge"]
    if not judges:
        return []
    trusted = [judge for judge in judges if judge.trust == "trusted"]
    concerns = []
    if judges[0].trust != "trusted":
        by_environment = any(series.source == "environment" for series in at_work)
        instead = "the environment" if by_environment else "a trusted judge" if trusted else None
        concerns.append(_not_trusted(judges[0], instead))
    relied_on = (trusted or judges)[0].evidence
    name = f"The judge {relied_on.judge}".strip()
    return concerns + [
        Concern(one.kind, _SYMPTOMS[one.kind].format(name), one.detail, relied_on.judge, dimension)
        for one in symptoms(ctx, relied_on)
        if one.found
    ]


def _at_work(ctx: Context, dimension: str) -> list[Series]:
    """The series that scored a run close in time to the judges' latest, newest first."""
    reached: dict[Series, datetime] = {}
    for series in reversed(watched_series(ctx, dimension)):
        latest = select(func.max(ObservationRow.started_at)).where(ObservationRow.series_key == series.key)
        if at := ctx.session.exec(latest).one():
            reached[series] = at
    judged = [at for series, at in reached.items() if series.source == "judge"]
    return [series for series, at in reached.items() if judged and max(judged) - at <= _AT_WORK]


def _not_trusted(judge: TrustStatus, instead: str | None) -> Concern:
    name, dimension = judge.evidence.judge, judge.evidence.dimension
    state = f"judge {name}".strip() + (
        " is distrusted" if judge.trust == "distrusted" else " is not trusted yet"
    )
    why, needed = f"{judge.reason} {judge.next_step}", judge.labels_needed or None
    if instead:
        detail = f"Its scores are not used for decisions. Learning uses those of {instead}. {why}"
        return Concern("untrusted", f"The {state}", detail, name, dimension, needed)
    detail = f"Only {judge.evidence.unit}s that people score can teach the agent. {why}"
    return Concern("paused", f"Learning is paused: the {state}", detail, name, dimension, needed)
