"""Which runs mining looks at: those that failed by a signal it may trust, and successes for contrast."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement
from sqlmodel import col, select

from core.audits.trust import is_trusted, watched_series
from core.base.text import as_text, opening
from core.base.workspace import Context
from core.mining.settings import Mining
from core.mining.triage import Symptom, symptom_of
from core.runs.bodies import load_runs
from core.runs.exclusions import excluded_among
from core.runs.units import unit_name
from core.scoring.feedback import (
    COMPLAINTS,
    RatingScales,
    corrected_text,
    customers_series,
    feedback_on,
    given,
)
from core.scoring.scales import CORRECTION, Dimension, Scale, dimensions, primary_dimension
from core.scoring.series import Series, values_in
from db.bulk import chunks
from db.tables.runs import RunRow
from db.tables.scoring import ObservationRow

# Where they disagree on a run, the first decides.
_SOURCES = ("human", "environment", "judge")
_KEPT_OF_TEXT = 1000
_LOADED_AT_ONCE = 100


@dataclass(frozen=True)
class Selected:
    """The runs that mining reads, newest first.

    `left_out` counts the failures that are not used, by the reason. `comments` came with bad ratings.
    """

    failed: list[RunRow]
    passed: list[RunRow]
    corrections: dict[str, str]
    left_out: dict[str, int]
    comments: dict[str, str] = field(default_factory=dict)
    # The series whose scores say which runs failed. None are named where most are known only by a complaint.
    scored_by: list[Series] = field(default_factory=list)


@dataclass(frozen=True)
class MinedRun:
    """As much of a run as grouping needs."""

    row: RunRow
    task: str
    output: str
    correction: str
    symptom: Symptom
    comment: str = ""
    unit: str = "run"

    @property
    def scope(self) -> tuple[str | None, str | None]:
        return self.row.tenant, self.row.task_type


def mined_dimension(ctx: Context, settings: Mining) -> Dimension:
    return dimensions(ctx).get(settings.dimension or "") or primary_dimension(ctx)


def failure_line(scale: Scale, settings: Mining) -> Scale:
    """The scale by whose pass mark mining tells a failure."""
    return scale if settings.below is None else scale.model_copy(update={"pass_mark": settings.below})


def select_runs(ctx: Context, settings: Mining) -> Selected:
    dimension = mined_dimension(ctx, settings)
    scale, observed = dimension.scale, col(ObservationRow.value)
    # The setting moves the line under which a run has failed. A success must clear both lines.
    line = failure_line(scale, settings)
    newest_first = watched_series(ctx, dimension.name)[::-1]
    offered = [one for source in _SOURCES for one in newest_first if one.source == source]
    trusted = [one for one in offered if one.source != "judge" or is_trusted(ctx, one.judge, dimension.name)]

    # A complaint says that a run failed, and not on which other dimension.
    complaining = customers_series(ctx) if dimension.name == primary_dimension(ctx).name else []
    complained = _latest(ctx, complaining, given(ctx, COMPLAINTS), settings.latest)
    suspect = complained | _latest(ctx, offered, ~line.passing(observed), settings.latest)
    keys = suspect | _latest(ctx, trusted, line.passing(observed) & scale.passing(observed), settings.latest)
    values = {key: value for one in trusted[::-1] for key, value in values_in(ctx, one, keys).items()}
    excluded = excluded_among(ctx, keys)

    failed, passed, left_out = [], [], Counter[str]()
    for row in _rows(ctx, keys):
        value = values.get(row.key)
        if value is not None and line.passes(value):
            left_out["scored_well"] += row.key in complained
            if scale.passes(value) and not (row.key in complained or row.key in excluded):
                passed.append(row)
        elif row.key in excluded:
            left_out["excluded"] += 1
        elif value is None and row.key not in complained:
            left_out["untrusted"] += 1
        else:
            failed.append(row)
    failed = failed[: settings.latest]
    corrections, comments = customers_words(ctx, [row.id for row in failed if row.key in complained])
    scored_by = trusted if 2 * sum(row.key in values for row in failed) >= len(failed) else []
    return Selected(failed, passed[: settings.latest], corrections, dict(+left_out), comments, scored_by)


def cases_of(
    ctx: Context,
    rows: Iterable[RunRow],
    corrections: Mapping[str, str] | None = None,
    comments: Mapping[str, str] | None = None,
) -> list[MinedRun]:
    """Load runs as grouping needs them. With `corrections`, they are failures, and get a symptom."""
    cases, unit = [], unit_name(ctx)
    for some in chunks(rows, _LOADED_AT_ONCE):
        runs = load_runs(ctx, [row.key for row in some])
        for row in some:
            run, correction = runs[row.key], (corrections or {}).get(row.id, "")
            task, output = opening(run.task, _KEPT_OF_TEXT), opening(as_text(run.output), _KEPT_OF_TEXT)
            comment = (comments or {}).get(row.id, "")
            symptom = Symptom() if corrections is None else symptom_of(run, correction or comment)
            cases.append(MinedRun(row, task, output, correction, symptom, comment, unit))
    return cases


def customers_words(ctx: Context, run_ids: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """By run id, the last correction and the last comment on a bad rating.

    A correction says what was right, and a comment only what was wrong, so it never becomes an answer.
    """
    corrections, comments, scales = {}, {}, RatingScales(ctx)
    for run_id, scores in feedback_on(ctx, run_ids).items():
        for score in scores:
            if score.dimension == CORRECTION:
                corrections[run_id] = opening(corrected_text(score.reason), _KEPT_OF_TEXT)
            elif score.reason and scales.kind_of(score) == "bad":
                comments[run_id] = opening(score.reason, _KEPT_OF_TEXT)
    return corrections, comments


def _latest(ctx: Context, series: list[Series], wanted: ColumnElement[bool], limit: int) -> set[int]:
    query = select(ObservationRow.run_key).where(wanted).order_by(col(ObservationRow.started_at).desc())
    return {
        key
        for one in series
        for key in ctx.session.exec(query.where(ObservationRow.series_key == one.key).limit(limit))
    }


def _rows(ctx: Context, keys: set[int]) -> list[RunRow]:
    query = select(RunRow).where(RunRow.counted(), RunRow.whole())
    rows = [row for some in chunks(keys) for row in ctx.session.exec(query.where(col(RunRow.key).in_(some)))]
    return sorted(rows, key=lambda row: (row.started_at, row.key), reverse=True)
