"""Signs that a judge needs checking: it favours long answers, has drifted, or meets other tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlmodel import col, select

from core.audits.memo import remembered
from core.audits.pairs import ScorePair, columns_of
from core.audits.trust import Evidence
from core.base.figures import number, percent
from core.base.workspace import Context
from core.scoring.scales import Scale
from core.scoring.series import all_series
from core.stats.drift import judge_drift
from core.stats.intervals import Estimate
from core.stats.length_bias import length_bias
from core.stats.shift import MIN_LABELS
from core.stats.task_mix import MixChange, mix_change
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

_RECENT = timedelta(days=14)
_MOST_RECENT_RUNS = 2000
_LABELS_FOR_NEW_MIX = 30
_NO_TYPE = "(no task type)"


@dataclass(frozen=True)
class Symptom:
    kind: Literal["length", "drift", "mix"]
    found: bool | None  # None when it cannot be checked yet.
    detail: str


def symptoms(ctx: Context, evidence: Evidence) -> list[Symptom]:
    pairs, scale, unit = evidence.pairs, evidence.scale, evidence.unit
    name = "symptoms", evidence.judge, evidence.dimension, evidence.since is None
    of_labels = remembered(
        ctx, name, evidence, lambda: [_length(pairs, scale, unit), _drift(pairs, scale, unit)]
    )
    return [*of_labels, _mix(pairs, _recent_runs(ctx, evidence.judge, evidence.dimension), unit)]


def _length(pairs: Sequence[ScorePair], scale: Scale, unit: str) -> Symptom:
    lengths = {pair.run_id: pair.run.answer_length for pair in pairs if pair.run and not pair.run.erased}
    judge, people, weights = columns_of([pair for pair in pairs if pair.run_id in lengths])
    shift = length_bias(judge, people, [*lengths.values()], bounds=(scale.low, scale.high), weights=weights)
    if shift.size.value is None:
        return Symptom(
            "length", None, f"This check needs {MIN_LABELS} labelled {unit}s whose answers differ in length."
        )
    change = _change(shift.size, scale)
    detail = f"Where people gave the same score, the judge gives longer answers {change}."
    return Symptom("length", shift.flagged, detail)


def _drift(pairs: Sequence[ScorePair], scale: Scale, unit: str) -> Symptom:
    too_few = f"This check needs {MIN_LABELS} labels from the latest {_RECENT.days} days of labelling, "
    too_few += f"and {MIN_LABELS} older ones."
    if not pairs:
        return Symptom("drift", None, too_few)
    times = [pair.people.at for pair in pairs]
    turn = max(times) - _RECENT
    judge, people, weights = columns_of(pairs)
    recent = [at > turn for at in times]
    drift = judge_drift(judge, people, recent, bounds=(scale.low, scale.high), weights=weights)
    if drift.leniency.size.value is None:
        return Symptom("drift", None, too_few)
    if drift.error.flagged:
        change = f"the judge misses people's scores by {_change(drift.error.size, scale)} than before"
    else:
        change = f"the judge gives comparable {unit}s {_change(drift.leniency.size, scale)} than before"
    return Symptom("drift", drift.flagged, f"Since {turn:%Y-%m-%d}, {change}.")


def _change(size: Estimate, scale: Scale) -> str:
    """A change and its interval in words, as in "12 points more (+3 to +21)"."""
    value = size.value or 0
    factor, digits, unit = (100, 0, " points") if scale.binary else (1, 2, "")
    amount = f"{abs(value) * factor:.0f}" if scale.binary else number(abs(value))
    unit = unit.removesuffix("s") if amount == "1" else unit
    ends = " to ".join(f"{end * factor:+z.{digits}f}" for end in size.interval or ())
    return f"{amount}{unit} {'less' if value < 0 else 'more'}" + (f" ({ends})" if ends else "")


def _mix(pairs: Sequence[ScorePair], recent: Sequence[tuple[datetime, str]], unit: str) -> Symptom:
    labelled = [(p.run.started_at, p.run.task_type or _NO_TYPE, p.weight) for p in pairs if p.run]
    types = [task_type for _, task_type in recent]
    if min(len(labelled), len(recent)) < MIN_LABELS or {*types, *(one[1] for one in labelled)} == {_NO_TYPE}:
        return Symptom(
            "mix",
            None,
            f"This check needs task types on {MIN_LABELS} labelled and {MIN_LABELS} recent {unit}s.",
        )

    def change_from(runs: Sequence[tuple[datetime, str, float]]) -> MixChange:
        return mix_change([run[1] for run in runs], types, weights=[run[2] for run in runs])

    latest = f"the latest {len(recent):,} {unit}s that it scored"
    if not (change := change_from(labelled)).flagged:
        return Symptom("mix", False, f"The labelled {unit}s resemble {latest}.")
    # Else the warning would outlast the audit that it asked for, until the old labels expired.
    fresh = [run for run in labelled if recent[0][0] - run[0] < _RECENT]
    if len(fresh) >= _LABELS_FOR_NEW_MIX and not change_from(fresh).flagged:
        return Symptom(
            "mix", False, f"The mix of tasks has changed, but {len(fresh):,} labels cover the new mix."
        )
    grown = change.shares[0]
    detail = f"The type {grown.task_type} makes up {percent(grown.recent)} of {latest}"
    detail += f", but {percent(grown.labelled)} of the {len(labelled):,} labelled ones."
    return Symptom("mix", True, f"{detail} Audit recent {unit}s.")


def _recent_runs(ctx: Context, judge: str, dimension: str) -> list[tuple[datetime, str]]:
    """The start and task type of the recent runs that the judge scored, newest first."""
    keys = [s.key for s in all_series(ctx, dimension) if (s.source, s.judge) == ("judge", judge)]
    task_type = select(RunRow.task_type).where(RunRow.key == ObservationRow.run_key).scalar_subquery()
    query = select(ObservationRow.started_at, task_type).where(col(ObservationRow.series_key).in_(keys))
    query = query.order_by(col(ObservationRow.started_at).desc()).limit(_MOST_RECENT_RUNS)
    rows = ctx.session.exec(query).all()
    return [(at, name or _NO_TYPE) for at, name in rows if rows[0][0] - at < _RECENT]
